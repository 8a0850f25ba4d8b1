--- The chat and input windows of a tab page.
local buffers = require("agent-ls.buffers")
local composer = require("agent-ls.chat.composer")
local config = require("agent-ls.config")
local draft = require("agent-ls.chat.draft")
local highlights = require("agent-ls.highlights")
local keys = require("agent-ls.chat.keys")
local pasting = require("agent-ls.chat.pasting")
local signals = require("agent-ls.signals")
local view = require("agent-ls.chat.view")
local windows = require("agent-ls.windows")

local api = vim.api
local M = {}

local REDRAW_MS = 40
local WINDOW_OPTIONS = {
  breakindent = true,
  colorcolumn = "",
  cursorbind = false,
  cursorline = false,
  diff = false,
  foldcolumn = "0",
  foldenable = false,
  linebreak = true,
  list = false,
  number = false,
  relativenumber = false,
  scrollbind = false,
  scrolloff = 0,
  signcolumn = "yes:1",
  smoothscroll = true,
  spell = false,
  statuscolumn = "",
  winfixbuf = true,
  winfixwidth = true,
  wrap = true,
}
local CHAT_OPTIONS = {
  conceallevel = 2,
  concealcursor = "nc",
  winbar = "%{%v:lua.require'agent-ls.status'.winbar()%}",
  statusline = " Chat%=<Tab> unfold   <C-c> stop   g? keys ",
}
local INPUT_OPTIONS = {
  winfixheight = true,
  winbar = "%{%v:lua.require'agent-ls.chat.composer'.winbar()%}",
  statusline = "%=<C-s> send   / commands   @ files ",
}

local group = api.nvim_create_augroup("agent-ls.panel", {})
local watching, redraw_due, last_draw_ms = false, false, 0

---@param buffer? integer
---@return integer?
local function window_of(buffer)
  local window = buffer and vim.fn.bufwinid(buffer) or -1
  return window ~= -1 and window or nil
end

function M.is_open()
  return window_of(view.buffer()) ~= nil
end

function M.close()
  local ours, back = {}, buffers.file_window()
  table.insert(ours, window_of(draft.buffer()))
  table.insert(ours, window_of(view.buffer()))
  if vim.list_contains(ours, api.nvim_get_current_win()) then
    vim.cmd.stopinsert()
    api.nvim_set_current_win(back or 0)
  end
  windows.close(ours)
end

---@param buffer integer
---@param place vim.api.keyset.win_config
---@param options table<string, any>
---@param filetype string
local function open_window(buffer, place, options, filetype)
  local window = api.nvim_open_win(buffer, false, place)
  for name, value in pairs(vim.tbl_extend("error", WINDOW_OPTIONS, options)) do
    vim.wo[window][0][name] = value
  end
  api.nvim_win_call(window, function()
    vim.opt_local.fillchars:append({ eob = " " })
    vim.bo.filetype = filetype -- Last, so that the user's FileType autocommands have the last word.
  end)
  return window
end

--- Shows both windows, and leaves the focus where it is.
function M.open()
  if M.is_open() and window_of(draft.buffer()) then
    return
  end
  M.close()
  if not view.buffer() then
    keys.map_chat(view.create())
  end
  if not draft.buffer() then
    keys.map_input(composer.create())
  end
  local options = config.options
  local width = math.max(math.floor(options.width < 1 and options.width * vim.o.columns or options.width), 1)
  local chat =
    open_window(view.buffer(), { split = options.side, win = -1, width = width }, CHAT_OPTIONS, "agent-ls-chat")
  local place = { split = "below", win = chat, height = math.ceil(options.input_height) + 1 }
  local input = open_window(draft.buffer(), place, INPUT_OPTIONS, "agent-ls-input")
  windows.after_one_closes({ chat, input }, group, function()
    windows.close({ input, chat })
  end)
  view.draw(true)
end

function M.focus_input()
  buffers.remember_window()
  local window = assert(window_of(draft.buffer()))
  api.nvim_set_current_win(window)
  api.nvim_win_set_cursor(window, { vim.fn.line("$"), 0 })
  vim.cmd("startinsert!")
end

local function reveal()
  if vim.fn.getcmdwintype() ~= "" then -- No window can open beside the command-line window.
    api.nvim_create_autocmd("CmdwinLeave", { group = group, once = true, callback = vim.schedule_wrap(reveal) })
    return
  end
  M.open()
  view.draw(true)
end

--- A long answer is drawn less often, so that typing stays smooth.
local function redraw_soon()
  if not redraw_due then
    redraw_due = true
    vim.defer_fn(function()
      redraw_due = false
      local began = vim.uv.hrtime()
      view.draw()
      last_draw_ms = (vim.uv.hrtime() - began) / 1e6
      vim.cmd("redrawstatus!")
    end, math.max(REDRAW_MS, math.floor(4 * last_draw_ms)))
  end
end

--- `:quit` in the last other window should leave Neovim, or the tab page, as it would without the chat.
local function close_if_alone()
  local others = vim.tbl_filter(function(window)
    return window ~= api.nvim_get_current_win() and api.nvim_win_get_config(window).relative == ""
  end, api.nvim_tabpage_list_wins(0))
  local only_ours = vim.iter(others):all(function(window)
    return window == window_of(view.buffer()) or window == window_of(draft.buffer())
  end)
  if only_ours and api.nvim_win_get_config(0).relative == "" then
    windows.close(others)
  end
end

--- Despite 'winfixheight', Neovim gives the input the rows of a full-width window that closes below it.
local function keep_input_height()
  local input = window_of(draft.buffer())
  local height = input and api.nvim_win_get_height(input)
  vim.schedule(function()
    if input and input == window_of(draft.buffer()) and M.is_open() then
      api.nvim_win_set_height(input, height)
    end
  end)
end

--- From now on the screen follows the session.
function M.watch()
  if not watching then
    watching = true
    highlights.define()
    pasting.watch()
    signals.on("Update", group, redraw_soon)
    signals.on("Attention", group, reveal)
    api.nvim_create_autocmd("QuitPre", { group = group, callback = close_if_alone })
    api.nvim_create_autocmd("WinClosed", { group = group, callback = keep_input_height })
  end
end

return M
