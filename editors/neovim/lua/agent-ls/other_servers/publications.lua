--- Knows whether a server has published diagnostics for a file's present text. Neovim keeps no versions for them.
local clients = require("agent-ls.other_servers.clients")

local M = {}

local PUBLISH = "textDocument/publishDiagnostics"
--- A server may stay silent if nothing is new. One whose publications have versions seldom does, so it gets longer.
local SILENCE_MS, SILENCE_WITH_VERSIONS_MS = 1500, 5000
--- Publications without a version may come in parts.
local QUIET_MS = 300

---@class agent_ls.Awaited
---@field version? integer The text with this version was sent last.
---@field since? integer At this time another file changed.
---@field published_at? integer

---@class agent_ls.Watched
---@field has_versions? boolean
---@field awaited table<string, agent_ls.Awaited> By path.

---@type table<vim.lsp.Client, agent_ls.Watched>
local watched = setmetatable({}, { __mode = "k" })

---@param client vim.lsp.Client
local function watch(client)
  if watched[client] then
    return
  end
  local state, own_handler = { awaited = {} }, client.handlers[PUBLISH]
  watched[client] = state
  client.handlers[PUBLISH] = function(failure, params, ...)
    local path, has_version = vim.uri_to_fname(params.uri), type(params.version) == "number"
    local awaited = state.awaited[path]
    state.has_versions = state.has_versions or has_version
    if awaited and (awaited.since or not state.has_versions) then
      awaited.published_at = vim.uv.now()
    elseif awaited and params.version == awaited.version then
      state.awaited[path] = nil
    end
    return (own_handler or vim.lsp.handlers[PUBLISH])(failure, params, ...)
  end
end

--- `read_at` says since when the server is known to have read the text.
---@param client vim.lsp.Client
---@param uri string
---@param read_at integer
function M.is_fresh(client, uri, read_at)
  local state, path = watched[client], vim.uri_to_fname(uri)
  local awaited = state and state.awaited[path]
  if not awaited then
    return true
  end
  local fresh_at = read_at + (state.has_versions and SILENCE_WITH_VERSIONS_MS or SILENCE_MS)
  if awaited.published_at and awaited.published_at >= (awaited.since or read_at) then
    fresh_at = awaited.published_at + QUIET_MS
  elseif awaited.since then
    fresh_at = awaited.since + SILENCE_MS
  end
  if vim.uv.now() < fresh_at then
    return false
  end
  state.awaited[path] = nil
  return true
end

--- Another file has changed, so the client may have something new to say about each of its buffers.
---@param client vim.lsp.Client
function M.expect(client)
  watch(client)
  for buffer in pairs(client.attached_buffers) do
    watched[client].awaited[vim.api.nvim_buf_get_name(buffer)] = { since = vim.uv.now() }
  end
end

vim.api.nvim_create_autocmd("LspNotify", {
  group = vim.api.nvim_create_augroup("agent-ls.publications", {}),
  callback = function(event)
    local client, method = vim.lsp.get_client_by_id(event.data.client_id), event.data.method
    local sends_text = method == "textDocument/didOpen" or method == "textDocument/didChange"
    if sends_text and client and client.name ~= "agent-ls" then
      local document = event.data.params.textDocument
      watch(client)
      watched[client].awaited[vim.uri_to_fname(document.uri)] = { version = document.version }
    end
  end,
})
vim.iter(clients.all()):each(watch)

return M
