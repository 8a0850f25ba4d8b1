--- Serves `workspace/applyEdit` and `agent/save`.
--- Neovim's own handler says "applied" for a stale edit, and saves a buffer that it renames.
local buffers = require("agent-ls.buffers")
local server = require("agent-ls.server")

local api = vim.api
local M = {}

---@param uri string
---@return integer
local function open_buffer(uri)
  return buffers.find(uri) or error(uri .. " is not open", 0)
end

---@param buffer integer
---@param command string
local function run_in(buffer, command)
  api.nvim_buf_call(buffer, function()
    vim.cmd(command)
  end)
end

--- Runs `change` as an undo step of its own, even in the middle of Insert mode.
---@param buffer integer
---@param change fun()
function M.as_undo_step(buffer, change)
  run_in(buffer, "let &l:undolevels = &l:undolevels")
  change()
  run_in(buffer, "let &l:undolevels = &l:undolevels")
end

---@param buffer integer
---@param edits lsp.TextEdit[] In the order of the text.
local function splice(buffer, edits)
  local reaches_the_end = edits[#edits].range["end"].line >= api.nvim_buf_line_count(buffer)
  if reaches_the_end then -- To LSP, the last line end is followed by an empty line.
    api.nvim_buf_set_lines(buffer, -1, -1, true, { "" })
  end
  for edit in vim.iter(edits):rev() do
    local from, to = edit.range.start, edit.range["end"]
    local line_end = vim.bo[buffer].fileformat == "unix" and "\n" or "\r\n?"
    local lines = vim.split(edit.newText:gsub(line_end, "\n"), "\n", { plain = true })
    api.nvim_buf_set_text(buffer, from.line, from.character, to.line, to.character, lines)
  end
  if reaches_the_end or not vim.bo[buffer].endofline then
    local ends_in_newline = api.nvim_buf_line_count(buffer) > 1
      and api.nvim_buf_get_lines(buffer, -2, -1, true)[1] == ""
    vim.bo[buffer].endofline = ends_in_newline
    if ends_in_newline then
      api.nvim_buf_set_lines(buffer, -2, -1, true, {})
    end
  end
end

---@param change lsp.TextDocumentEdit
local function edit(change)
  local buffer = open_buffer(change.textDocument.uri)
  if change.textDocument.version ~= vim.lsp.util.buf_versions[buffer] then
    error("the buffer has changed", 0)
  end
  M.as_undo_step(buffer, function()
    splice(buffer, change.edits)
  end)
  vim.b[buffer].agent_ls_edited_at = vim.b[buffer].changedtick
end

--- Until a renamed buffer has read its file, `:write` refuses it with E13. Unsaved work stays unsaved.
---@param buffer integer
local function reread(buffer)
  local unsaved = vim.bo[buffer].modified and api.nvim_buf_get_lines(buffer, 0, -1, true)
  local views = {}
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    views[window] = api.nvim_win_call(window, vim.fn.winsaveview)
  end
  local ok, problem = pcall(run_in, buffer, "silent keepalt edit!")
  if unsaved then
    api.nvim_buf_set_lines(buffer, 0, -1, true, unsaved)
  end
  for window, view in pairs(views) do
    api.nvim_win_call(window, function()
      vim.fn.winrestview(view)
    end)
  end
  if not ok then -- An autocommand failed. The file has moved all the same.
    vim.notify(problem, vim.log.levels.ERROR)
  end
end

---@param path string
local function forget_unloaded(path)
  for _, buffer in ipairs(api.nvim_list_bufs()) do
    if api.nvim_buf_get_name(buffer) == path and not api.nvim_buf_is_loaded(buffer) then
      api.nvim_buf_delete(buffer, {})
    end
  end
end

---@param change lsp.RenameFile
local function rename(change)
  local buffer, old, new = open_buffer(change.oldUri), vim.uri_to_fname(change.oldUri), vim.uri_to_fname(change.newUri)
  if buffers.find(change.newUri) then
    error(new .. " is open in another buffer", 0)
  end
  local on_disk = vim.uv.fs_stat(old) ~= nil
  if on_disk then
    assert(vim.uv.fs_rename(old, new))
  end
  local clients = vim.lsp.get_clients({ bufnr = buffer })
  for _, client in ipairs(clients) do
    vim.lsp.buf_detach_client(buffer, client.id)
  end
  forget_unloaded(new)
  api.nvim_buf_set_name(buffer, new)
  forget_unloaded(old)
  if on_disk then
    reread(buffer)
  end
  for _, client in ipairs(clients) do
    vim.lsp.buf_attach_client(buffer, client.id)
  end
end

---@param change lsp.DeleteFile
local function delete(change)
  local buffer = open_buffer(change.uri)
  if vim.bo[buffer].modified then
    error("the buffer has unsaved changes", 0)
  end
  assert(vim.uv.fs_unlink(vim.uri_to_fname(change.uri)))
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do -- Else they would close with it.
    pcall(api.nvim_win_set_buf, window, api.nvim_create_buf(true, false))
  end
  api.nvim_buf_delete(buffer, { force = true })
end

---@param params lsp.ApplyWorkspaceEditParams
---@return lsp.ApplyWorkspaceEditResult
function M.apply(params)
  local operations = { edit = edit, rename = rename, delete = delete }
  local applied, problem = pcall(function()
    for _, change in ipairs(params.edit.documentChanges) do
      operations[change.kind or "edit"](change)
    end
  end)
  server.flush() -- Else the server could take the first of several splices for the whole edit.
  return { applied = applied, failureReason = problem }
end

--- No autocommand runs, because a formatter would change what the user has approved.
---@param buffer integer
---@return boolean
local function write(buffer)
  local fixendofline = vim.bo[buffer].fixendofline
  vim.bo[buffer].fixendofline = false
  -- With !, because the server has already merged what changed on the disk since the buffer was read.
  local written = pcall(run_in, buffer, "silent noautocmd lockmarks write!")
  vim.bo[buffer].fixendofline = fixendofline
  for _, client in ipairs(written and vim.lsp.get_clients({ bufnr = buffer, method = "textDocument/didSave" }) or {}) do
    local wants_text = vim.tbl_get(client.server_capabilities, "textDocumentSync", "save", "includeText")
    client:notify("textDocument/didSave", {
      textDocument = { uri = vim.uri_from_bufnr(buffer) },
      text = wants_text and table.concat(api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n" or nil,
    })
  end
  return written
end

--- A buffer that the user has typed in since the edit is theirs to save.
---@param params { uris: string[] }
---@return { saved: string[] }
function M.save(params)
  local saved = vim.tbl_filter(function(uri)
    local buffer = buffers.find(uri)
    return buffer ~= nil
      and not vim.bo[buffer].readonly
      and vim.b[buffer].agent_ls_edited_at == vim.b[buffer].changedtick
      and write(buffer)
  end, params.uris)
  return { saved = saved }
end

return M
