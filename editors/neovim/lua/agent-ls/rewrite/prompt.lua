--- Asks for an instruction in a one-line window at the code.
local api = vim.api
local M = {}

local WIDTH = 64

---@param row integer The line of the current window that it is about, from 0.
---@param title string
---@param done fun(instruction?: string) There is no instruction if the user has cancelled.
function M.ask(row, title, done)
  local origin, buffer = api.nvim_get_current_win(), api.nvim_create_buf(false, true)
  vim.bo[buffer].bufhidden = "wipe"
  row = math.min(math.max(row, vim.fn.line("w0") - 1), vim.fn.line("w$") - 1)
  local has_room_above = vim.fn.screenpos(origin, row + 1, 1).row - vim.fn.win_screenpos(origin)[1] >= 3
  local window = api.nvim_open_win(buffer, true, {
    relative = "win",
    bufpos = { row, 0 },
    anchor = has_room_above and "SW" or "NW",
    width = math.max(math.min(WIDTH, api.nvim_win_get_width(origin) - 8), 10),
    height = 1,
    style = "minimal",
    border = "rounded",
    title = (" %s "):format(title),
    footer = " <CR> send  <Esc> cancel ",
    footer_pos = "right",
  })
  vim.bo[buffer].filetype = "agent-ls-instruction"

  local is_over = false
  ---@param instruction? string
  local function finish(instruction)
    if is_over then
      return
    end
    is_over = true
    vim.cmd.stopinsert() -- This comes first, or the cursor would move in the user's own window.
    vim.schedule(function()
      pcall(api.nvim_win_close, window, true)
      done(instruction ~= "" and instruction or nil)
    end)
  end
  vim.keymap.set({ "n", "i" }, "<CR>", function()
    finish(vim.trim(table.concat(api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")))
  end, { buffer = buffer })
  for _, key in ipairs({ "<Esc>", "<C-c>" }) do
    vim.keymap.set({ "n", "i" }, key, finish, { buffer = buffer })
  end
  api.nvim_create_autocmd("WinLeave", {
    buffer = buffer,
    callback = function()
      finish()
    end,
  })
  vim.cmd.startinsert()
end

return M
