--- Reviews all that the last turn has changed: a quickfix list of its files, and a diff of the one that is shown.
local session = require("agent-ls.session")
local text = require("agent-ls.text")
local windows = require("agent-ls.windows")

local api = vim.api
local M = {}

---@class agent_ls.TurnReview
---@field turn string
---@field files table[] Those that are yet to be kept or taken back.
---@field list integer The id of the quickfix list.
---@field old integer The left window.
---@field new integer The right window, which holds the real file.

---@type agent_ls.TurnReview?
local review
local group = api.nvim_create_augroup("agent-ls.turn_review", {})
local FATES = { edit = "", create = "new  ", delete = "deleted  ", rename = "moved  " }
local TITLE = "agent-ls changes: <CR> show  ga keep  gd take back  q close"

local function close()
  local closing = review
  review = nil
  api.nvim_clear_autocmds({ group = group })
  if closing and api.nvim_win_is_valid(closing.old) then
    local number = api.nvim_tabpage_get_number(api.nvim_win_get_tabpage(closing.old))
    api.nvim_win_call(closing.old, function()
      vim.cmd("diffoff!")
    end)
    pcall(vim.cmd.tabclose, { args = { tostring(number) } })
  end
end

---@param buffer integer
---@return table? file
local function file_in(buffer)
  local path = vim.fn.resolve(api.nvim_buf_get_name(buffer))
  return vim.iter(review.files):find(function(file)
    return vim.uri_to_fname(file.uri) == path
  end)
end

local function show_old_text()
  if not (review and api.nvim_win_is_valid(review.old) and api.nvim_win_is_valid(review.new)) then
    return close()
  end
  local real = api.nvim_win_get_buf(review.new)
  local file, buffer = file_in(real), api.nvim_win_get_buf(review.old)
  local lines = file and file.oldText and text.lines(file.oldText) or {}
  if file and not file.oldText and file.kind == "rename" then
    lines = api.nvim_buf_get_lines(real, 0, -1, true)
  end
  api.nvim_win_call(review.old, function()
    vim.cmd("diffoff!")
  end)
  vim.bo[buffer].modifiable = true
  api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.bo[buffer].modifiable, vim.bo[buffer].filetype = false, vim.bo[real].filetype
  local title = file and (" %s, before the turn"):format(file.oldPath or file.path) or " Not in this review"
  vim.wo[review.old][0].winbar = text.bar(title, "AgentLsTitle")
  vim.wo[review.new][0].winbar = text.bar(" Now", "AgentLsTitle")
  for _, window in ipairs(file and { review.old, review.new } or {}) do
    api.nvim_win_call(window, vim.cmd.diffthis)
  end
end

---@param file table
local function entry(file)
  local path = vim.uri_to_fname(file.uri)
  local now = file.oldText and vim.fn.filereadable(path) == 1 and vim.fn.readfile(path) or {}
  local old, line = text.lines(file.oldText or ""), 1
  while line < #now and now[line] == old[line] do
    line = line + 1
  end
  return { filename = path, lnum = line, text = ("%s+%d -%d"):format(FATES[file.kind], file.added, file.removed) }
end

---@param index integer
local function list_and_show(index)
  vim.fn.setqflist({}, "r", { id = review.list, title = TITLE, items = vim.tbl_map(entry, review.files) })
  local window = api.nvim_get_current_win()
  api.nvim_set_current_win(review.new)
  vim.cmd(("silent cc %d"):format(math.min(index, #review.files)))
  show_old_text()
  api.nvim_set_current_win(window)
end

--- Acts on the file under the cursor of the list, or on the one that is shown.
---@param act fun(file: table, done: fun())
local function deciding(act)
  return function()
    local reviewing = review
    local file = reviewing
      and (
        vim.bo.buftype == "quickfix" and reviewing.files[vim.fn.line(".")]
        or file_in(api.nvim_win_get_buf(reviewing.new))
      )
    if not file then
      return text.notify("No changed file is on show. :Agent changes lists them.")
    end
    act(file, function()
      local index = vim.fn.index(reviewing.files, file) + 1
      if review ~= reviewing or index == 0 then
        return
      end
      table.remove(reviewing.files, index)
      if #reviewing.files > 0 then
        return list_and_show(index)
      end
      vim.fn.setqflist({}, "r", { id = reviewing.list, items = {} })
      close()
    end)
  end
end

M.keep = deciding(function(_, done)
  done()
end)

M.take_back = deciding(function(file, done)
  session.request("agent/takeBack", { turnId = review.turn, uri = file.uri }, function(problem, result)
    if problem then
      return text.notify(problem)
    end
    session.in_place[result.turnId] = true
    api.nvim_create_autocmd("User", {
      pattern = "AgentLsUpdate",
      group = group,
      nested = true,
      callback = function()
        local ending = session.ended[result.turnId]
        if ending and ending.error then
          text.notify(ending.error)
        elseif ending then
          vim.schedule(done)
        end
        return ending ~= nil
      end,
    })
  end)
end)

---@param turn string
---@param files table[]
local function open(turn, files)
  close()
  vim.cmd.tabnew()
  vim.bo.bufhidden, vim.bo.buflisted = "wipe", false
  local new, scratch = api.nvim_get_current_win(), api.nvim_create_buf(false, true)
  vim.bo[scratch].bufhidden = "wipe"
  local old = api.nvim_open_win(scratch, false, { split = "left" })
  vim.wo[old].winfixbuf = true
  vim.fn.setqflist({}, " ", { title = TITLE })
  review = { turn = turn, files = files, list = vim.fn.getqflist({ id = 0 }).id, old = old, new = new }
  vim.cmd(("botright copen %d"):format(math.min(#files + 1, 8)))
  local list_buffer = api.nvim_get_current_buf()
  -- Other quickfix lists share the buffer, and there the keys mean what they always do.
  for key, action in pairs({ ga = M.keep, gd = M.take_back, q = close }) do
    vim.keymap.set("n", key, function()
      if review and vim.fn.getqflist({ id = 0 }).id == review.list then
        return action()
      end
      api.nvim_feedkeys(key, "n", false)
    end, { buffer = list_buffer, nowait = true })
  end
  list_and_show(1)
  local opened = review
  windows.after_one_closes({ old, new }, group, function()
    if review == opened then
      close()
    end
  end)
  api.nvim_create_autocmd("BufWinEnter", {
    group = group,
    callback = function()
      if review and api.nvim_get_current_win() == review.new then
        vim.schedule(show_old_text)
      end
    end,
  })
end

function M.open()
  local item = vim.iter(session.transcript:standing("notice")):rfind(function(each)
    return each.event.changes ~= nil
  end)
  if not item then
    return text.notify("No turn of this conversation has changed a file.")
  end
  session.request("agent/review", { turnId = item.turn }, function(problem, result)
    if problem or #result.files == 0 then
      return text.notify(problem or "All changes of the last turn have been taken back.")
    end
    open(item.turn, result.files)
  end)
end

return M
