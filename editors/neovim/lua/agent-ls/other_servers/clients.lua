--- Finds the clients that serve a file, and waits for their answers.
local buffers = require("agent-ls.buffers")

local M = {}

---@return vim.lsp.Client[]
function M.all()
  return vim.tbl_filter(function(client)
    return client.name ~= "agent-ls" and not client:is_stopped()
  end, vim.lsp.get_clients())
end

--- A client without a root serves single files, wherever they are.
---@param client vim.lsp.Client
---@param path string
function M.has_in_its_roots(client, path)
  return not client.workspace_folders
    or vim.iter(client.workspace_folders):any(function(folder)
      return vim.fs.relpath(vim.fn.resolve(vim.uri_to_fname(folder.uri)), vim.fn.resolve(path)) ~= nil
    end)
end

--- Gives one of the client's buffers if the client would also attach to this file.
---@param client vim.lsp.Client
---@param uri string
---@return integer?
function M.buffer_like(client, uri)
  local path = vim.uri_to_fname(uri)
  local filetype = vim.filetype.match({ filename = path })
  if not (filetype and M.has_in_its_roots(client, path)) then
    return nil
  end
  local is_configured = vim.list_contains(client.config.filetypes or {}, filetype)
  local alike = vim.iter(vim.tbl_keys(client.attached_buffers)):find(function(buffer)
    return is_configured or vim.bo[buffer].filetype == filetype
  end)
  return alike or (is_configured and 0 or nil)
end

--- Gives the buffer on whose behalf the client is asked about a file, if it serves that file.
---@param client vim.lsp.Client
---@param uri string
---@return integer?
function M.buffer_for(client, uri)
  local own = buffers.find(uri)
  return own and client.attached_buffers[own] and own or M.buffer_like(client, uri)
end

--- Neovim runs a request's handler in a coroutine, so no wait here blocks the editor.
---@async
---@param milliseconds integer
function M.sleep(milliseconds)
  local handler = coroutine.running()
  vim.defer_fn(function()
    coroutine.resume(handler)
  end, milliseconds)
  coroutine.yield()
end

--- Gives nothing if the client has stopped, or has not answered by the deadline.
---@async
---@param client vim.lsp.Client
---@param method string
---@param params table
---@param buffer integer
---@param deadline integer As `vim.uv.now()` counts.
---@return { result?: any, failure?: lsp.ResponseError }?
function M.request(client, method, params, buffer, deadline)
  local answer
  local sent, id = client:request(method, params, function(failure, result)
    answer = answer or { failure = failure, result = result ~= vim.NIL and result or nil }
  end, buffer)
  -- Neovim cancels a buffer's requests for diagnostics when it asks anew, and a server may then answer with none.
  local watch = vim.api.nvim_create_autocmd("LspRequest", {
    callback = function(event)
      local data = event.data
      if data.client_id == client.id and data.request_id == id and data.request.type == "cancel" then
        answer = answer or { failure = { code = vim.lsp.protocol.ErrorCodes.RequestCancelled, message = "Cancelled" } }
      end
    end,
  })
  while sent and not answer and not client:is_stopped() and vim.uv.now() < deadline do
    M.sleep(2)
  end
  vim.api.nvim_del_autocmd(watch)
  if id and not answer then
    client:cancel_request(id)
  end
  return answer
end

--- Says whether the server only asks to be asked again.
---@param failure lsp.ResponseError
function M.was_busy(failure)
  local codes = vim.lsp.protocol.ErrorCodes
  return vim.list_contains({ codes.RequestCancelled, codes.ContentModified, codes.ServerCancelled }, failure.code)
end

--- A server answers a question about types only once it has read the file, and has loaded the project around it.
---@async
---@param client vim.lsp.Client
---@param uri string
---@param buffer integer
---@param deadline integer
---@return boolean in_time
function M.wait_until_read(client, uri, buffer, deadline)
  local method = vim.iter({ "textDocument/typeDefinition", "textDocument/hover" }):find(function(each)
    return client:supports_method(each, buffer)
  end)
  local params = { textDocument = { uri = uri }, position = { line = 0, character = 0 } }
  return not method or M.request(client, method, params, buffer, deadline) ~= nil
end

return M
