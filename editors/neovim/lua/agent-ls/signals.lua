--- `User` autocommands, through which the state tells the screen, and the user's status line, to redraw.
local M = {}

---@alias agent_ls.Signal "Update"|"Attention"

---@param signal agent_ls.Signal
function M.emit(signal)
  vim.api.nvim_exec_autocmds("User", { pattern = "AgentLs" .. signal, modeline = false })
end

---@param signal agent_ls.Signal
---@param group integer
---@param listener fun()
function M.on(signal, group, listener)
  vim.api.nvim_create_autocmd(
    "User",
    { pattern = "AgentLs" .. signal, group = group, callback = listener, nested = true }
  )
end

return M
