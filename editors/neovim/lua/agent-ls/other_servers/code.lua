--- Serves `agent/code`.
local clients = require("agent-ls.other_servers.clients")
local lending = require("agent-ls.other_servers.lending")

local M = {}

local LONGEST_MS = 20000

---@class agent_ls.CodeParams
---@field question "definition"|"references"|"rename"
---@field documents agent_ls.Document[]
---@field positions lsp.Position[]
---@field newName? string

---@param result? lsp.Location|lsp.Location[]|lsp.LocationLink[]
local function locations(result)
  return vim.tbl_map(function(each)
    return { uri = each.targetUri or each.uri, range = each.targetSelectionRange or each.range }
  end, result and (result.uri and { result } or result) or {})
end

--- Moving a file is left out, because agent-ls has a tool for that.
---@param result? lsp.WorkspaceEdit
local function text_edits(result)
  local spans = {}
  local function add(uri, edits)
    for _, edit in ipairs(edits) do
      table.insert(spans, { uri = uri, range = edit.range, newText = edit.newText })
    end
  end
  if result and type(result.documentChanges) == "table" then
    for _, change in ipairs(result.documentChanges) do
      add(vim.tbl_get(change, "textDocument", "uri"), change.edits or {})
    end
  elseif result and type(result.changes) == "table" then
    vim.iter(pairs(result.changes)):each(add)
  end
  return spans
end

---@param line string
---@param position lsp.Position In UTF-16 units.
---@param encoding string
local function in_encoding(line, position, encoding)
  local byte = vim.str_byteindex(line, "utf-16", position.character, false)
  return { line = position.line, character = vim.str_utfindex(line, encoding, byte, false) }
end

---@async
---@param client vim.lsp.Client
---@param buffer integer
---@param documents agent_ls.Document[]
---@param deadline integer
local function load(client, buffer, documents, deadline)
  local served = vim.tbl_filter(function(document)
    return clients.buffer_for(client, document.uri) ~= nil
  end, documents)
  for _, document in ipairs(served) do
    lending.lend(client, document)
  end
  for _, document in ipairs(served) do
    clients.wait_until_read(client, document.uri, buffer, deadline)
  end
end

---@async
---@param client vim.lsp.Client
---@param buffer integer
---@param params agent_ls.CodeParams
---@return table?
local function ask_client(client, buffer, params)
  local document, deadline = params.documents[1], vim.uv.now() + LONGEST_MS
  local lines = vim.split(document.text, "\n", { plain = true })
  local is_a_rename = params.question == "rename"
  load(client, buffer, params.documents, deadline)
  local answers = {}
  for index, position in ipairs(params.positions) do
    local answer = clients.request(client, "textDocument/" .. params.question, {
      textDocument = { uri = document.uri },
      position = in_encoding(lines[position.line + 1], position, client.offset_encoding),
      context = params.question == "references" and { includeDeclaration = true } or nil,
      newName = params.newName,
    }, buffer, deadline)
    if not answer or (answer.failure and clients.was_busy(answer.failure)) then
      return nil
    elseif answer.failure and is_a_rename then
      return { server = client.name, refusal = answer.failure.message }
    end
    answers[index] = is_a_rename and text_edits(answer.result) or locations(answer.result)
  end
  return { server = client.name, positionEncoding = client.offset_encoding, answers = answers }
end

--- The first client that has something to say answers.
M.ask = lending.during(function(params)
  local silent = vim.empty_dict()
  for _, client in ipairs(clients.all()) do
    local buffer = clients.buffer_for(client, params.documents[1].uri)
    if buffer and client:supports_method("textDocument/" .. params.question, buffer) then
      local result = ask_client(client, buffer, params)
      if result and (result.refusal or vim.iter(result.answers):any(next)) then
        return result
      end
      silent = result or silent
    end
  end
  return silent
end)

return M
