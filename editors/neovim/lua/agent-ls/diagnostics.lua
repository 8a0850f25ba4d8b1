--- Serves `agent/diagnostics` from what other servers and linters have published.
local buffers = require("agent-ls.buffers")

local M = {}

local POLL_MS = 50
local QUIET_MS = 200

---@type table<integer, { version: integer, at: integer }> Each buffer's last publication.
local published = {}

vim.api.nvim_create_autocmd("DiagnosticChanged", {
  group = vim.api.nvim_create_augroup("agent-ls.diagnostics", {}),
  callback = function(event)
    published[event.buf] = { version = vim.lsp.util.buf_versions[event.buf], at = vim.uv.now() }
  end,
})

---@param buffer integer
local function has_source(buffer)
  return #vim.diagnostic.get(buffer) > 0
    or vim.iter(vim.lsp.get_clients({ bufnr = buffer })):any(function(client)
      return client.name ~= "agent-ls"
    end)
end

---@param uri string
local function has_settled(uri)
  local buffer = buffers.find(uri)
  if not (buffer and has_source(buffer)) then
    return true
  end
  local last = published[buffer]
  return last ~= nil and last.version == vim.lsp.util.buf_versions[buffer] and vim.uv.now() - last.at >= QUIET_MS
end

--- Neovim runs a request's handler in a coroutine, so the wait does not block the editor.
---@async
---@param params { uris: string[], waitMs?: integer }
function M.collect(params)
  local handler, deadline = coroutine.running(), vim.uv.now() + (params.waitMs or 0)
  while vim.uv.now() < deadline and not vim.iter(params.uris):all(has_settled) do
    vim.defer_fn(function()
      coroutine.resume(handler)
    end, POLL_MS)
    coroutine.yield()
  end
  local found = {}
  for _, uri in ipairs(params.uris) do
    local buffer = buffers.find(uri)
    for _, diagnostic in ipairs(buffer and vim.diagnostic.get(buffer) or {}) do
      table.insert(found, {
        uri = uri,
        range = { start = { line = diagnostic.lnum, character = diagnostic.col } },
        severity = diagnostic.severity,
        message = diagnostic.message,
        source = diagnostic.source,
      })
    end
  end
  return { diagnostics = found }
end

return M
