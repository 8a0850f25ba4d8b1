--- Shows a proposed change as a diff in a tab page of its own, and takes a verdict on each hunk.
--- Both sides are scratch buffers, so the user's files stay theirs until the answer is sent.
local questions = require("agent-ls.questions")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")
local windows = require("agent-ls.windows")

local api = vim.api
local M = {}

---@class agent_ls.Review
---@field question agent_ls.Question
---@field hunks { file: table, hunk: table }[]
---@field file? table The one on show.
---@field index integer The hunk that was last jumped to.
---@field old integer The left window.
---@field new integer The right window.
---@field origin integer The window to go back to.

---@type agent_ls.Review?
local review

local namespace = api.nvim_create_namespace("agent-ls.review")
local VERDICTS = {
  [true] = { "✓", "accepted", "AgentLsOk" },
  [false] = { "✗", "rejected", "AgentLsError" },
}
local UNDECIDED = { "?", "undecided", "AgentLsWarning" }
local HINTS = " y accept  n reject  ]c next  <CR> apply accepted  q back"

local function close()
  local closing = review
  review = nil
  if not closing then
    return
  end
  local was_inside = vim.list_contains({ closing.old, closing.new }, api.nvim_get_current_win())
  pcall(api.nvim_win_close, closing.old, true)
  pcall(api.nvim_win_close, closing.new, true)
  if was_inside and api.nvim_win_is_valid(closing.origin) then
    api.nvim_set_current_win(closing.origin)
  end
end

--- The lines of a hunk in one window. An insertion or a deletion has none there, and borrows one.
---@return integer first, integer last
local function span(hunk, window)
  local side = window == review.old and "old" or "new"
  local first = math.min(hunk[side .. "Start"], api.nvim_buf_line_count(api.nvim_win_get_buf(window)))
  return first, first + math.max(hunk[side .. "Lines"], 1) - 1
end

local function draw_verdicts()
  local buffer = api.nvim_win_get_buf(review.new)
  api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for index, each in ipairs(review.hunks) do
    if each.file == review.file then
      local sign, word, group = unpack(VERDICTS[review.question.verdicts[each.hunk.id]] or UNDECIDED)
      local first, last = span(each.hunk, review.new)
      api.nvim_buf_set_extmark(buffer, namespace, first - 1, 0, {
        end_row = last - 1,
        sign_text = sign,
        sign_hl_group = group,
        virt_text = { { (" %d/%d %s"):format(index, #review.hunks, word), group } },
      })
    end
  end
end

--- The hunk nearest to the cursor. Two can share a line, and then the one jumped to counts.
---@return integer
local function current()
  local window = api.nvim_get_current_win()
  local row = api.nvim_win_get_cursor(window)[1]
  local function distance(index)
    local first, last = span(review.hunks[index].hunk, window)
    return review.hunks[index].file == review.file and math.max(first - row, row - last, 0) or math.huge
  end
  local best = review.index
  for index = 1, #review.hunks do
    best = distance(index) < distance(best) and index or best
  end
  return best
end

local go_to

---@param accepted boolean
local function decide(accepted)
  local index = current()
  review.question.verdicts[review.hunks[index].hunk.id], review.question.page = accepted, nil
  go_to(math.min(index + 1, #review.hunks))
  signals.emit("Update")
end

local function apply_accepted()
  local question = review.question
  if not next(question.verdicts) then
    return text.notify("No hunk has a verdict. y accepts one, ga all of them, and gd denies the change.")
  end
  for _, each in ipairs(review.hunks) do
    question.verdicts[each.hunk.id] = question.verdicts[each.hunk.id] or false
  end
  questions.allow(question)
end

-- stylua: ignore
local KEYS = {
  { "y", "Accept this hunk", function() decide(true) end },
  { "n", "Reject this hunk", function() decide(false) end },
  { "]c", "Next hunk", function() go_to(current() % #review.hunks + 1) end },
  { "[c", "Previous hunk", function() go_to((current() - 2) % #review.hunks + 1) end },
  { "<CR>", "Apply the accepted hunks", apply_accepted },
  { "ga", "Apply all but the rejected hunks", function() questions.allow(review.question) end },
  { "gd", "Deny the change", function() questions.deny(review.question) end },
  { "gn", "Deny with a note", function() questions.deny_with_note(review.question) end },
  { "q", "Go back without answering", close },
  { "g?", "Help", function() vim.cmd.help("agent-ls-review") end },
}

---@param window integer
---@param path string
---@param content string
---@param winbar string
local function fill(window, path, content, winbar)
  local buffer = api.nvim_create_buf(false, true)
  api.nvim_buf_set_lines(buffer, 0, -1, true, text.lines(content))
  vim.wo[window].winfixbuf = false
  api.nvim_win_set_buf(window, buffer)
  api.nvim_buf_set_name(buffer, ("agent-ls://%s/%s"):format(window == review.old and "current" or "proposed", path))
  vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable = "wipe", false
  vim.bo[buffer].filetype = vim.filetype.match({ filename = path, buf = buffer }) or ""
  local options = vim.wo[window][0]
  options.winbar, options.signcolumn, options.winfixbuf = winbar, "yes", true
  api.nvim_win_call(window, vim.cmd.diffthis)
  for _, key in ipairs(KEYS) do
    vim.keymap.set("n", key[1], function()
      if review and vim.list_contains({ review.old, review.new }, api.nvim_get_current_win()) then
        key[3]()
      end
    end, { buffer = buffer, nowait = true, desc = key[2] })
  end
end

---@param index integer
function go_to(index)
  local file, hunk = review.hunks[index].file, review.hunks[index].hunk
  if file ~= review.file then
    local title = ("%s %s%s"):format(file.kind, file.path, file.newPath and " → " .. file.newPath or "")
    fill(review.old, file.path, file.oldText or "", text.bar(" " .. title, "AgentLsTitle"))
    fill(review.new, file.newPath or file.path, file.newText or title, text.bar(HINTS, "AgentLsMuted"))
  end
  review.file, review.index = file, index
  for _, window in ipairs({ review.old, review.new }) do
    api.nvim_win_set_cursor(window, { span(hunk, window), 0 })
  end
  draw_verdicts()
end

---@param question agent_ls.Question
function M.open(question)
  local hunks = questions.hunks(question)
  if #hunks == 0 then
    return text.notify("This call changes no file, so there is nothing to review.")
  end
  close()
  local origin = api.nvim_get_current_win()
  vim.cmd.tabnew()
  vim.bo.bufhidden, vim.bo.buflisted = "wipe", false
  local old = api.nvim_get_current_win()
  local new = api.nvim_open_win(0, true, { split = "right" })
  review = { question = question, hunks = hunks, index = 1, old = old, new = new, origin = origin }
  go_to(1)

  local group, opened = api.nvim_create_augroup("agent-ls.review", {}), review
  windows.after_one_closes({ old, new }, group, function()
    if review == opened then
      close()
    end
  end)
  signals.on("Update", group, function()
    if review and not questions.is_pending(review.question) then
      close()
    end
  end)
end

return M
