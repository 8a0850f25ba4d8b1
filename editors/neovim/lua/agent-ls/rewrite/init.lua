--- Rewrites a range in place: the instruction, the progress and the diff are all at the code.
local buffers = require("agent-ls.buffers")
local drawing = require("agent-ls.rewrite.drawing")
local prompt = require("agent-ls.rewrite.prompt")
local questions = require("agent-ls.questions")
local session = require("agent-ls.session")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")

local api = vim.api
local M = {}

---@class agent_ls.Rewrite
---@field buffer integer
---@field mark integer It follows the range while the user types.
---@field turn? string
---@field question? agent_ls.Question The one whose diff is drawn.
---@field borrowed table<string, table> By key: the user's own mapping, or an empty table.

---@type agent_ls.Rewrite?
local current
local namespace = api.nvim_create_namespace("agent-ls.rewrite.range")
local group = api.nvim_create_augroup("agent-ls.rewrite", {})

---@param rewrite agent_ls.Rewrite
---@return lsp.Range
local function range_of(rewrite)
  local row, column, more = unpack(api.nvim_buf_get_extmark_by_id(rewrite.buffer, namespace, rewrite.mark, {
    details = true,
  }))
  return { start = { line = row, character = column }, ["end"] = { line = more.end_row, character = more.end_col } }
end

---@param rewrite agent_ls.Rewrite
---@param key string
---@param description string
---@param action fun()
local function borrow(rewrite, key, description, action)
  api.nvim_buf_call(rewrite.buffer, function()
    rewrite.borrowed[key] = rewrite.borrowed[key] or vim.fn.maparg(key, "n", false, true)
  end)
  vim.keymap.set("n", key, action, { buffer = rewrite.buffer, nowait = true, desc = description })
end

---@param rewrite agent_ls.Rewrite
---@param keys string[]
local function give_back(rewrite, keys)
  for _, key in ipairs(keys) do
    local theirs = rewrite.borrowed[key]
    rewrite.borrowed[key] = nil
    if theirs then
      pcall(vim.keymap.del, "n", key, { buffer = rewrite.buffer })
    end
    if theirs and theirs.buffer == 1 then
      api.nvim_buf_call(rewrite.buffer, function()
        vim.fn.mapset(theirs)
      end)
    end
  end
end

local function finish()
  local rewrite = current
  current = nil
  api.nvim_clear_autocmds({ group = group })
  if rewrite and api.nvim_buf_is_valid(rewrite.buffer) then
    drawing.clear(rewrite.buffer)
    api.nvim_buf_clear_namespace(rewrite.buffer, namespace, 0, -1)
    give_back(rewrite, vim.tbl_keys(rewrite.borrowed))
  end
end

local function cancel()
  if current and (not current.turn or session.running[current.turn]) then
    session.cancel("turn")
  end
  finish()
end

---@param rewrite agent_ls.Rewrite
---@param question agent_ls.Question
local function offer(rewrite, question)
  drawing.diff(rewrite.buffer, question.params)
  borrow(rewrite, "ga", "Accept the rewrite", function()
    questions.allow(question)
  end)
  borrow(rewrite, "gd", "Reject the rewrite", function()
    questions.deny(question)
  end)
  borrow(rewrite, "gn", "Refine the rewrite", function()
    prompt.ask(range_of(rewrite).start.line, "Refine", function(note)
      if note then
        questions.deny(question, note)
      end
    end)
  end)
end

---@param turn string
local function report_problems(turn)
  for _, item in ipairs(session.transcript:standing("notice")) do
    if item.turn == turn and item.level ~= "info" then
      text.notify(item.text, item.level == "error" and vim.log.levels.ERROR or nil)
    end
  end
end

local function update()
  local rewrite = current
  if not rewrite then
    return
  elseif session.state == "stopped" or (rewrite.turn and session.ended[rewrite.turn]) then
    finish()
    return report_problems(rewrite.turn)
  end
  local question = questions.first("approval")
  question = question and question.params.turnId == rewrite.turn and question or nil
  if question and question ~= rewrite.question then
    offer(rewrite, question)
  elseif not question then
    give_back(rewrite, { "ga", "gd", "gn" })
    drawing.waiting(rewrite.buffer, range_of(rewrite), require("agent-ls.status").activity() or "Working")
  end
  rewrite.question = question
end

--- The range is read only when the request goes out, because the server may have to start first.
---@param rewrite agent_ls.Rewrite
---@param params? table
---@return fun(): table?
local function about(rewrite, params)
  return function()
    if current == rewrite then
      return vim.tbl_extend(
        "error",
        params or {},
        { uri = vim.uri_from_bufnr(rewrite.buffer), range = range_of(rewrite) }
      )
    end
  end
end

---@param rewrite agent_ls.Rewrite
---@param instruction? string
local function send(rewrite, instruction)
  if current ~= rewrite then
    return
  elseif not instruction then
    return finish()
  end
  borrow(rewrite, "<Esc>", "Cancel the rewrite", cancel)
  signals.on("Update", group, update)
  session.withdraw() -- A rewrite stops the running turn.
  session.request(
    "agent/rewrite",
    about(rewrite, { instruction = text.well_formed(instruction) }),
    function(problem, result)
      if problem then
        finish()
        return text.notify(problem, vim.log.levels.ERROR)
      end
      rewrite.turn, session.in_place[result.turnId] = result.turnId, true
    end
  )
  update()
end

---@param range lsp.Range In the current buffer, with columns in bytes.
---@param instruction? string Without one, the user is asked.
function M.start(range, instruction)
  local buffer, from, to = api.nvim_get_current_buf(), range.start, range["end"]
  if not (buffers.is_file(buffer) and vim.bo.modifiable) then
    return text.notify("Only a file that has a name, and is modifiable, can be rewritten.")
  end
  if current then
    cancel()
  end
  require("agent-ls.chat.panel").watch()
  local ends = { end_row = to.line, end_col = to.character, right_gravity = false, strict = false }
  local mark = api.nvim_buf_set_extmark(buffer, namespace, from.line, from.character, ends)
  local rewrite = { buffer = buffer, mark = mark, borrowed = {} }
  current = rewrite
  api.nvim_create_autocmd("BufUnload", { group = group, buffer = buffer, callback = cancel })
  if instruction then
    return send(rewrite, instruction)
  end
  drawing.waiting(buffer, range)
  session.request("agent/warmUp", about(rewrite), function() end)
  prompt.ask(from.line, vim.deep_equal(from, to) and "Insert" or "Rewrite", function(typed)
    send(rewrite, typed)
  end)
end

---@param first integer
---@param last integer
---@return lsp.Range
function M.lines(first, last)
  return {
    start = { line = first - 1, character = 0 },
    ["end"] = { line = last - 1, character = #vim.fn.getline(last) },
  }
end

--- Gives the characters from one mark up to and with another.
---@param from string
---@param to string
---@return lsp.Range
function M.between(from, to)
  local first, last = vim.fn.getpos(from), vim.fn.getpos(to)
  local line = vim.fn.getline(last[2])
  local column = math.min(last[3], #line)
  if to == "'>" and vim.o.selection == "exclusive" and last[3] <= #line then
    column = column - 1
  elseif column > 0 then
    column = column + vim.str_utf_end(line, column)
  end
  return {
    start = { line = first[2] - 1, character = first[3] - 1 },
    ["end"] = { line = last[2] - 1, character = column },
  }
end

--- This is the 'operatorfunc'.
---@param kind "line"|"char"|"block"
function M.operator(kind)
  local range = kind == "char" and M.between("'[", "']") or M.lines(vim.fn.line("'["), vim.fn.line("']"))
  vim.schedule(function() -- An operator cannot start Insert mode.
    M.start(range)
  end)
end

return M
