--- Shows a server files that have no buffer, for as long as agent-ls asks about them.
local buffers = require("agent-ls.buffers")

local M = {}

---@class agent_ls.Document
---@field uri string
---@field languageId string
---@field text string

local IDLE_MS = 3000

---@type table<vim.lsp.Client, table<string, string>> Each client's lent files, with their texts.
local lent = {}
local requests_going_on, last_version = 0, 0
local idle_timer = assert(vim.uv.new_timer())

---@param client vim.lsp.Client
---@param uri string
local function is_attached(client, uri)
  local buffer = buffers.find(uri)
  return buffer ~= nil and client.attached_buffers[buffer] ~= nil
end

--- If the client has attached to the file meanwhile, it is Neovim's to close.
---@param client vim.lsp.Client
---@param uri string
local function take_back(client, uri)
  lent[client][uri] = nil
  if not (client:is_stopped() or is_attached(client, uri)) then
    client:notify("textDocument/didClose", { textDocument = { uri = uri } })
  end
end

---@param path? string Without it, all files are taken back.
function M.take_back(path)
  for client, texts in pairs(lent) do
    for uri in pairs(texts) do
      if not path or vim.uri_to_fname(uri) == path then
        take_back(client, uri)
      end
    end
    lent[client] = next(texts) and texts or nil
  end
end

---@param client vim.lsp.Client
---@param document agent_ls.Document
function M.lend(client, document)
  local uri = document.uri
  lent[client] = lent[client] or {}
  if is_attached(client, uri) or lent[client][uri] == document.text then
    return
  elseif lent[client][uri] then
    take_back(client, uri)
  end
  lent[client][uri], last_version = document.text, last_version + 1
  local language = document.languageId ~= "" and document.languageId
    or vim.filetype.match({ filename = vim.uri_to_fname(uri) })
  local item = { uri = uri, languageId = language, text = document.text, version = last_version }
  client:notify("textDocument/didOpen", { textDocument = item })
end

--- Wraps a request's handler. What it lends stays for a moment, because the next question is often about the same.
---@param serve fun(params: table): table
---@return fun(params: table): table
function M.during(serve)
  return function(params)
    requests_going_on = requests_going_on + 1
    local ok, result = pcall(serve, params)
    requests_going_on = requests_going_on - 1
    idle_timer:start(
      IDLE_MS,
      0,
      vim.schedule_wrap(function()
        if requests_going_on == 0 then
          M.take_back()
        end
      end)
    )
    return ok and result or error(result, 0)
  end
end

-- A server must not be told twice that a file is open.
vim.api.nvim_create_autocmd({ "BufReadPre", "BufNewFile" }, {
  group = vim.api.nvim_create_augroup("agent-ls.lending", {}),
  callback = function(event)
    M.take_back(vim.api.nvim_buf_get_name(event.buf))
  end,
})

return M
