--- Serves `agent/diagnostics`. A server that can be asked is asked, and for any other we wait until it has published.
local buffers = require("agent-ls.buffers")
local clients = require("agent-ls.other_servers.clients")
local lending = require("agent-ls.other_servers.lending")
local publications = require("agent-ls.other_servers.publications")

local M = {}

local POLL_MS = 20
--- A linter says nothing of its progress.
local LINTER_MS = 500
local TSSERVER_REQUEST = "typescript.tsserverRequest"

---@class agent_ls.DiagnosticsParams
---@field uris string[]
---@field waitMs? integer
---@field documents? agent_ls.Document[]
---@field allFiles? boolean

---@param uri string
---@param diagnostic vim.Diagnostic
local function from_neovim(uri, diagnostic)
  local range = vim.tbl_get(diagnostic, "user_data", "lsp", "range")
    or { start = { line = diagnostic.lnum, character = diagnostic.col }, ["end"] = { line = diagnostic.end_lnum } }
  return { uri = uri, range = range, severity = diagnostic.severity, message = diagnostic.message }
end

--- Gives what Neovim shows for a file, which may have a buffer that is not loaded.
---@param uri string
---@param keep? fun(diagnostic: vim.Diagnostic): boolean
local function shown(uri, keep)
  local path = vim.uri_to_fname(uri)
  local buffer = vim.iter(vim.api.nvim_list_bufs()):find(function(each)
    return vim.api.nvim_buf_get_name(each) == path
  end)
  local found = {}
  for _, diagnostic in ipairs(buffer and vim.diagnostic.get(buffer) or {}) do
    if not keep or keep(diagnostic) then
      table.insert(found, from_neovim(uri, diagnostic))
    end
  end
  return found
end

---@async
---@return table[]?
local function pulled(client, uri, buffer, deadline)
  local params, answer = { textDocument = { uri = uri } }, nil
  repeat -- A server cancels the request if a file changes meanwhile.
    answer = clients.request(client, "textDocument/diagnostic", params, buffer, deadline)
  until not (answer and answer.failure and clients.was_busy(answer.failure))
  local items = answer and vim.tbl_get(answer, "result", "items")
  return items
    and vim.tbl_map(function(item)
      return { uri = uri, range = item.range, severity = item.severity, message = item.message }
    end, items)
end

---@async
---@return table[]?
local function from_tsserver(client, uri, buffer, deadline)
  local found = {}
  for _, kind in ipairs({ "syntacticDiagnosticsSync", "semanticDiagnosticsSync" }) do
    local command = { command = TSSERVER_REQUEST, arguments = { kind, { file = uri } } }
    local answer = clients.request(client, "workspace/executeCommand", command, buffer, deadline)
    local items = answer and vim.tbl_get(answer, "result", "body")
    if not items then
      return nil
    end
    for _, item in ipairs(items) do
      local range = { start = { line = item.start.line - 1, character = item.start.offset - 1 } }
      local severity = item.category == "error" and 1 or 2
      table.insert(found, { uri = uri, range = range, severity = severity, message = item.text })
    end
  end
  return found
end

---@async
---@return table[]?
local function published(client, uri, buffer, deadline)
  local in_time = clients.wait_until_read(client, uri, buffer, deadline)
  clients.sleep(0) -- Neovim says only in its next round what it has sent.
  local read_at, namespace = vim.uv.now(), vim.lsp.diagnostic.get_namespace(client.id, false)
  while in_time and not publications.is_fresh(client, uri, read_at) do
    clients.sleep(POLL_MS)
    in_time = vim.uv.now() < deadline
  end
  return in_time and shown(uri, function(diagnostic)
    return diagnostic.namespace == namespace
  end) or nil
end

--- Gives nothing if the client has not answered in time.
---@async
---@param client vim.lsp.Client
---@param uri string
---@param buffer integer
---@param deadline integer
---@return table[]?
local function fresh(client, uri, buffer, deadline)
  local commands = vim.tbl_get(client.server_capabilities, "executeCommandProvider", "commands") or {}
  if client:supports_method("textDocument/diagnostic", buffer) then
    return pulled(client, uri, buffer, deadline)
  elseif vim.list_contains(commands, TSSERVER_REQUEST) then
    return from_tsserver(client, uri, buffer, deadline)
  end
  return published(client, uri, buffer, deadline)
end

---@param diagnostic vim.Diagnostic
local function is_from_a_linter(diagnostic)
  return vim.tbl_get(diagnostic, "user_data", "lsp") == nil
end

---@async
---@param uri string
---@param is_lent? boolean
---@param deadline integer
---@return table[] diagnostics
---@return "checked"|"late"|nil
local function check(uri, is_lent, deadline)
  local found, outcome = {}, nil
  for _, client in ipairs(clients.all()) do
    local own = buffers.find(uri)
    local buffer = (is_lent or (own and client.attached_buffers[own])) and clients.buffer_for(client, uri)
    if buffer then
      local diagnostics = vim.uv.now() < deadline and fresh(client, uri, buffer, deadline)
      vim.list_extend(found, diagnostics or {})
      if not diagnostics then
        outcome = "late"
      elseif client:supports_method("textDocument/definition", buffer) then -- A spell checker vouches for nothing.
        outcome = outcome or "checked"
      end
    end
  end
  return vim.list_extend(found, shown(uri, is_from_a_linter)), outcome
end

---@param asked string[]
local function of_other_files(asked)
  local found = {}
  for _, diagnostic in ipairs(vim.diagnostic.get()) do
    local uri = vim.api.nvim_buf_is_valid(diagnostic.bufnr) and vim.uri_from_bufnr(diagnostic.bufnr)
    if uri and not vim.list_contains(asked, uri) then
      table.insert(found, from_neovim(uri, diagnostic))
    end
  end
  return found
end

---@async
---@param params agent_ls.DiagnosticsParams
local function collect(params)
  local wait_ms = params.waitMs or 0
  local deadline, is_lent = vim.uv.now() + wait_ms, {}
  -- All are lent first, because one file's errors depend on the others.
  for _, document in ipairs(wait_ms > 0 and params.documents or {}) do
    is_lent[document.uri] = true
    for _, client in ipairs(clients.all()) do
      if clients.buffer_for(client, document.uri) then
        lending.lend(client, document)
      end
    end
  end
  if wait_ms > 0 and vim.iter(vim.diagnostic.get()):any(is_from_a_linter) then
    clients.sleep(LINTER_MS)
  end
  local result = { diagnostics = params.allFiles and of_other_files(params.uris) or {}, checked = {}, late = {} }
  for _, uri in ipairs(params.uris) do
    if wait_ms == 0 then
      vim.list_extend(result.diagnostics, shown(uri))
    else
      local diagnostics, outcome = check(uri, is_lent[uri], deadline)
      vim.list_extend(result.diagnostics, diagnostics)
      if outcome then
        table.insert(result[outcome], uri)
      end
    end
  end
  return result
end

M.collect = lending.during(collect)

return M
