--- Serves `agent/filesChanged`. On Linux, Neovim does not watch the disk for its servers unless it is told to.
local buffers = require("agent-ls.buffers")
local clients = require("agent-ls.other_servers.clients")
local lending = require("agent-ls.other_servers.lending")
local publications = require("agent-ls.other_servers.publications")

local M = {}

--- Some servers, such as clangd, look at other files again only when one is saved.
---@param client vim.lsp.Client
local function pretend_a_save(client)
  local saved = vim.iter(vim.tbl_keys(client.attached_buffers)):find(function(buffer)
    return not vim.bo[buffer].modified
  end)
  local wants_text = vim.tbl_get(client.server_capabilities, "textDocumentSync", "save", "includeText")
  if saved and not wants_text and client:supports_method("textDocument/didSave", saved) then
    client:notify("textDocument/didSave", { textDocument = { uri = vim.uri_from_bufnr(saved) } })
  end
end

---@param params { changes: lsp.FileEvent[] }
function M.tell(params)
  lending.take_back()
  for _, client in ipairs(clients.all()) do
    local changes = vim.tbl_filter(function(change)
      return clients.has_in_its_roots(client, vim.uri_to_fname(change.uri))
    end, params.changes)
    if #changes > 0 then
      client:notify("workspace/didChangeWatchedFiles", { changes = changes })
    end
    local has_missed_code = vim.iter(changes):any(function(change)
      return not buffers.find(change.uri) and clients.buffer_like(client, change.uri) ~= nil
    end)
    if has_missed_code then
      pretend_a_save(client)
      publications.expect(client)
    end
  end
end

return M
