--- The public functions. See `:help agent-ls`.
local M = {}

---@param options? agent_ls.Options
function M.setup(options)
  local config = require("agent-ls.config")
  config.set(options or {})
  if config.options.autostart then
    vim.schedule(function()
      require("agent-ls.chat.panel").watch()
      require("agent-ls.session").start()
    end)
  end
end

--- Plain text for a status line: empty until the agent has been started.
---@return string
function M.statusline()
  return package.loaded["agent-ls.session"] and require("agent-ls.status").text() or ""
end

return M
