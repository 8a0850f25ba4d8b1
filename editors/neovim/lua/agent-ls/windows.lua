--- Closes windows that belong together.
local api = vim.api
local M = {}

---@param windows integer[]
function M.close(windows)
  for _, window in ipairs(windows) do
    if api.nvim_win_is_valid(window) and not pcall(api.nvim_win_close, window, true) then
      vim.wo[window].winfixbuf = false -- The last window cannot close.
      api.nvim_win_call(window, vim.cmd.enew)
    end
  end
end

--- Calls `act` a moment after any of the windows has closed, when the others may be closed too.
---@param windows integer[]
---@param group integer
---@param act fun()
function M.after_one_closes(windows, group, act)
  api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = vim.tbl_map(tostring, windows),
    once = true,
    callback = vim.schedule_wrap(act),
  })
end

return M
