--- The chat buffer. It holds no state of its own, so it can be wiped and drawn again at any moment.
local questions = require("agent-ls.questions")
local render = require("agent-ls.chat.render")
local session = require("agent-ls.session")
local status = require("agent-ls.status")

local api = vim.api
local M = {}

---@class agent_ls.Placed
---@field page agent_ls.Page
---@field item? agent_ls.Item
---@field top integer Its first row, from 0.

local namespace = api.nvim_create_namespace("agent-ls.chat")
local buffer = -1
---@type agent_ls.Placed[]
local drawn = {}

--- The buffer, if it exists.
---@return integer?
function M.buffer()
  return api.nvim_buf_is_loaded(buffer) and buffer or nil
end

---@return integer
function M.create()
  if api.nvim_buf_is_valid(buffer) then
    api.nvim_buf_delete(buffer, { force = true })
  end
  buffer, drawn = api.nvim_create_buf(false, true), {}
  api.nvim_buf_set_name(buffer, "agent-ls://chat")
  vim.bo[buffer].modifiable, vim.bo[buffer].undolevels = false, -1
  return buffer
end

---@return agent_ls.Placed[]
local function arrange()
  local placed, top = {}, 0
  local function place(page, item)
    table.insert(placed, { page = page, item = item, top = top })
    top = top + #page.lines + 1
  end
  for _, items in ipairs({ session.transcript:standing(), questions.pending }) do
    for _, item in ipairs(items) do
      place(render.page(item), item)
    end
  end
  if session.state == "ready" and session.status.activity and #questions.pending == 0 then
    place(render.activity(status.activity(), session.status.progress))
  end
  if #session.waiting() > 0 then
    place(render.waiting(session.waiting(), #questions.pending > 0))
  end
  if #placed == 0 then
    place(render.welcome())
  end
  return placed
end

--- Leaves the lines that are the same alone, so that a cursor or a selection in them stays.
---@param top integer
---@param lines string[]
local function replace_from(top, lines)
  local old, same = api.nvim_buf_get_lines(buffer, top, -1, false), 0
  while same < #lines and old[same + 1] == lines[same + 1] do
    same = same + 1
  end
  vim.bo[buffer].modifiable = true
  api.nvim_buf_set_lines(buffer, top + same, -1, false, vim.list_slice(lines, same + 1))
  vim.bo[buffer].modifiable = false
end

---@param placed agent_ls.Placed
local function set_marks(placed)
  for _, mark in ipairs(placed.page.marks) do
    local end_row = mark[3].end_row and placed.top + mark[3].end_row
    local options = vim.tbl_extend("force", mark[3], { strict = false, end_row = end_row })
    api.nvim_buf_set_extmark(buffer, namespace, placed.top + mark[1], mark[2], options)
  end
end

---@param window integer
local function scroll_to_end(window)
  local last = api.nvim_buf_get_lines(buffer, -2, -1, true)[1]
  api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(buffer), #last })
  api.nvim_win_call(window, function()
    -- Scrolls back if the text has shrunk, so that no gap is left below it.
    local height, top = vim.fn.winheight(0), api.nvim_buf_line_count(buffer)
    while top > 1 and api.nvim_win_text_height(0, { start_row = top - 2 }).all <= height do
      top = top - 1
    end
    vim.fn.winrestview({ topline = top, skipcol = 0 })
  end)
end

--- A window follows the text while its cursor is on the last line.
---@param jump? boolean Make the other windows, but not the one that the user is reading, follow again.
function M.draw(jump)
  if not M.buffer() then
    return
  end
  local following = vim.tbl_filter(function(window)
    local at_end = api.nvim_win_get_cursor(window)[1] == api.nvim_buf_line_count(buffer)
    if window == api.nvim_get_current_win() then
      return at_end and vim.fn.mode() == "n"
    end
    return at_end or jump
  end, vim.fn.win_findbuf(buffer))

  local placed, first = arrange(), 1
  while first < #placed and first < #drawn and placed[first].page == drawn[first].page do
    first = first + 1
  end
  local changed, lines = vim.list_slice(placed, first), {}
  for _, each in ipairs(changed) do
    table.insert(vim.list_extend(lines, each.page.lines), "")
  end
  table.remove(lines)
  api.nvim_buf_clear_namespace(buffer, namespace, placed[first].top, -1)
  replace_from(placed[first].top, lines)
  vim.iter(changed):each(set_marks)
  drawn = placed
  vim.iter(following):each(scroll_to_end)
end

--- What is under the cursor, and the cursor's row in it.
---@return agent_ls.Placed, integer
function M.at_cursor()
  local row = api.nvim_win_get_cursor(0)[1] - 1
  local placed = vim.iter(drawn):rfind(function(each)
    return each.top <= row
  end)
  return placed, row - placed.top
end

--- Folds or unfolds the item under the cursor.
function M.toggle()
  local placed = M.at_cursor()
  if placed.item then
    placed.item.expanded, placed.item.page = not placed.item.expanded, nil
    M.draw()
    api.nvim_win_set_cursor(0, { placed.top + 1, 0 })
  end
end

--- Moves to the next or the previous prompt, code block or question.
---@param step 1|-1
function M.jump(step)
  local row, stops = api.nvim_win_get_cursor(0)[1] - 1, {}
  for _, placed in ipairs(drawn) do
    if placed.item and (placed.item.kind == "prompt" or next(placed.page.choices)) then
      table.insert(stops, placed.top)
    end
    for line, block in vim.spairs(placed.page.code_blocks) do
      if placed.page.code_blocks[line - 1] ~= block then
        table.insert(stops, placed.top + line)
      end
    end
  end
  local stop = (step == 1 and vim.iter(stops) or vim.iter(stops):rev()):find(function(each)
    return (each - row) * step > 0
  end)
  if stop then
    api.nvim_win_set_cursor(0, { stop + 1, 0 })
  end
end

return M
