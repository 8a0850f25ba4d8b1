--- Copies, inserts and runs the code blocks of an answer.
local attachments = require("agent-ls.attachments")
local buffers = require("agent-ls.buffers")
local edits = require("agent-ls.edits")
local session = require("agent-ls.session")
local text = require("agent-ls.text")

local api = vim.api
local M = {}

---@class agent_ls.CodeBlock
---@field code string
---@field line integer Of the opening fence, from 0.
---@field endLine integer
---@field cutOff boolean
---@field argv? string[]
---@field whyNot? string

local MAX_OUTPUT_BYTES = 200000
local TERMINAL_HEIGHT = 12

---@type { command: string, output: string }?
local last_run

---@param block agent_ls.CodeBlock
function M.copy(block)
  local lines = text.lines(block.code)
  vim.fn.setreg('"', lines, "l")
  if vim.fn.has("clipboard") == 1 then
    vim.fn.setreg("+", lines, "l")
  end
  text.notify(("Copied %s."):format(text.plural(#lines, "line")), vim.log.levels.INFO)
end

--- Puts the block below the cursor of the file that the user was in.
---@param block agent_ls.CodeBlock
function M.insert(block)
  local window = buffers.file_window()
  local buffer = window and api.nvim_win_get_buf(window)
  if not (window and vim.bo[buffer].modifiable) then
    return text.notify("There is no modifiable file in this tab page to insert into.")
  end
  local row = api.nvim_win_get_cursor(window)[1]
  edits.as_undo_step(buffer, function()
    api.nvim_buf_set_lines(buffer, row, row, true, text.lines(block.code))
  end)
end

function M.attach_last_output()
  if not last_run then
    return text.notify("No code block has finished running.")
  end
  attachments.add_output(last_run.command, last_run.output)
end

---@param buffer integer
---@param run { command: string, output: string }
---@param exit_code integer
local function offer_output(buffer, run, exit_code)
  local function close()
    api.nvim_buf_delete(buffer, { force = true })
  end
  vim.keymap.set("n", "q", close, { buffer = buffer, nowait = true, desc = "Close" })
  vim.keymap.set("n", "ga", function()
    attachments.add_output(run.command, run.output)
    close()
    vim.cmd("Agent open")
  end, { buffer = buffer, desc = "Attach the output" })
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    vim.wo[window][0].winbar = text.bar(
      (" Exit %d"):format(exit_code),
      exit_code == 0 and "AgentLsOk" or "AgentLsError"
    ) .. text.bar("   ga attach the output   q close", "AgentLsMuted")
  end
  if api.nvim_get_current_buf() == buffer then
    vim.cmd.stopinsert() -- In Terminal mode, the next key would close the window.
  end
end

---@param block agent_ls.CodeBlock
local function open_terminal(block)
  local buffer, output = api.nvim_create_buf(false, true), ""
  local window = api.nvim_open_win(buffer, true, { split = "below", win = -1, height = TERMINAL_HEIGHT })
  local started, problem = pcall(vim.fn.jobstart, block.argv, {
    term = true,
    cwd = session.status.workspace,
    on_stdout = function(_, pieces)
      output = (output .. table.concat(pieces, "\n")):sub(-MAX_OUTPUT_BYTES)
    end,
    on_exit = function(_, exit_code)
      local ending = exit_code == 0 and "" or ("\n[exit code %d]"):format(exit_code)
      last_run = { command = block.code, output = text.terminal_output(output) .. ending }
      if api.nvim_buf_is_valid(buffer) then
        offer_output(buffer, last_run, exit_code)
      end
    end,
  })
  if not started then
    api.nvim_buf_delete(buffer, { force = true })
    return text.notify("The block did not start: " .. problem, vim.log.levels.ERROR)
  end
  vim.wo[window][0].winbar = text.bar(" $ " .. text.one_line(block.code, 70), "AgentLsTitle")
  vim.cmd.startinsert()
end

---@param block agent_ls.CodeBlock
function M.run(block)
  if not block.argv then
    return text.notify(block.whyNot or "This block cannot be run.")
  elseif not block.cutOff then
    return open_terminal(block)
  end
  vim.ui.select(
    { "Cancel", "Run it anyway" },
    { prompt = "This block was cut off, so it may be incomplete." },
    function(_, index)
      if index == 2 then
        open_terminal(block)
      end
    end
  )
end

return M
