--- Shows the server every file buffer of the workspace, and finds the one that the user is working in.
local M = {}

---@param buffer integer
function M.is_file(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.api.nvim_buf_is_loaded(buffer)
    and vim.bo[buffer].buftype == ""
    and name ~= ""
    and not name:match("^%a[%w+.-]*://")
    and vim.fn.isdirectory(name) == 0
end

--- Unlike `vim.uri_to_bufnr`, this never makes a buffer.
---@param uri string
---@return integer?
function M.find(uri)
  local path = vim.uri_to_fname(uri)
  return vim.iter(vim.api.nvim_list_bufs()):find(function(buffer)
    return vim.api.nvim_buf_is_loaded(buffer) and vim.api.nvim_buf_get_name(buffer) == path
  end)
end

--- The current window if it holds a file, else the previous one, else any in this tab page.
---@return integer?
function M.file_window()
  local remembered = vim.t.agent_ls_file_window
  local windows = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  table.insert(windows, remembered or 0)
  return vim.iter(vim.list_extend(windows, vim.api.nvim_tabpage_list_wins(0))):find(function(window)
    return window ~= 0 and vim.api.nvim_win_is_valid(window) and M.is_file(vim.api.nvim_win_get_buf(window))
  end)
end

--- Call this before the focus moves to the chat, whose two windows hide the previous one.
function M.remember_window()
  vim.t.agent_ls_file_window = M.file_window()
end

---@param client vim.lsp.Client
---@param buffer integer
local function is_in_workspace(client, buffer)
  local path = vim.fn.resolve(vim.api.nvim_buf_get_name(buffer))
  return vim.iter(client.workspace_folders):any(function(folder)
    return vim.fs.relpath(vim.fn.resolve(vim.uri_to_fname(folder.uri)), path) ~= nil
  end)
end

--- Attaches the buffers that are open, and those that follow.
---@param client vim.lsp.Client
function M.share_with(client)
  local function attach(buffer)
    if not client:is_stopped() and M.is_file(buffer) and is_in_workspace(client, buffer) then
      vim.lsp.buf_attach_client(buffer, client.id)
    end
  end
  local group = vim.api.nvim_create_augroup("agent-ls.buffers", {})
  vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufFilePost", "BufWritePost", "BufEnter" }, {
    group = group,
    callback = function(event)
      attach(event.buf)
    end,
  })
  vim.api.nvim_create_autocmd("BufFilePre", {
    group = group,
    callback = function(event)
      if client.attached_buffers[event.buf] then
        vim.lsp.buf_detach_client(event.buf, client.id)
      end
    end,
  })
  vim.api.nvim_create_autocmd("WinLeave", { group = group, callback = M.remember_window })
  vim.iter(vim.api.nvim_list_bufs()):each(attach)
end

--- A command may have changed files. Only buffers that 'autoread' reloads without a question are checked.
---@param client vim.lsp.Client
function M.reload_changed(client)
  for _, buffer in ipairs(vim.tbl_keys(client.attached_buffers)) do
    if vim.go.autoread and not vim.bo[buffer].modified and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer)) then
      vim.cmd(("silent! checktime %d"):format(buffer))
    end
  end
end

return M
