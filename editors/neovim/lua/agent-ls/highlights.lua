local M = {}

local LINKS = {
  AgentLsTitle = "Title",
  AgentLsPrompt = "CursorLine",
  AgentLsMuted = "Comment",
  AgentLsKey = "Special",
  AgentLsChip = "Pmenu",
  AgentLsCode = "NormalFloat",
  AgentLsOk = "DiagnosticOk",
  AgentLsWarning = "DiagnosticWarn",
  AgentLsError = "DiagnosticError",
  AgentLsAdded = "Added",
  AgentLsRemoved = "Removed",
  AgentLsRewriting = "Visual",
  AgentLsNewLine = "DiffAdd",
  AgentLsOldLine = "DiffDelete",
}

--- Default links survive `:colorscheme`.
function M.define()
  for name, target in pairs(LINKS) do
    vim.api.nvim_set_hl(0, name, { link = target, default = true })
  end
end

return M
