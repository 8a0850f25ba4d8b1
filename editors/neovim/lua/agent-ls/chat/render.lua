--- Draws each kind of item.
local Page = require("agent-ls.chat.page")
local choices = require("agent-ls.chat.choices")
local markdown = require("agent-ls.chat.markdown")
local text = require("agent-ls.text")
local usage = require("agent-ls.usage")

local M = {}

local OUTPUT_LINES = 6
local DIFF_LINES = 16
local CANCELLED = { denied = "Denied.", interrupted = "Interrupted.", not_run = "Not run." }
local DUE = { steer = "At the next step: ", queue = "After this turn: " }
local NOTICE_GROUPS = { warning = "AgentLsWarning", error = "AgentLsError" }

---@type table<string, fun(page: agent_ls.Page, item: agent_ls.Item|agent_ls.Question)>
local draw = {}

function draw.prompt(page, item)
  page:text(item.text, "AgentLsTitle")
  for _, label in ipairs(item.event.attachments or {}) do
    page:line({ "+ " .. text.one_line(label, 70), "AgentLsMuted" })
  end
  page:mark(0, 0, { sign_text = "›", sign_hl_group = "AgentLsKey" })
  page:mark_rows(0, { line_hl_group = "AgentLsPrompt" })
end

function draw.reply(page, item)
  -- The server counts a lone CR as a line end too.
  local lines, skipped = text.lines(item.text:gsub("\r\n?", "\n")), 0
  while #lines > 1 and not lines[1]:find("%S") do
    table.remove(lines, 1)
    skipped = skipped + 1
  end
  while #lines > 1 and not lines[#lines]:find("%S") do
    table.remove(lines)
  end
  markdown.add(page, lines, item)
  for _, block in ipairs(item.code_blocks or {}) do
    local hints = (block.cutOff and "cut off  " or "") .. (block.argv and "gx run  " or "") .. "gy copy  gi insert "
    page:mark(block.line - skipped, 0, {
      virt_text = { { hints, "AgentLsMuted" } },
      virt_text_pos = "right_align",
      hl_mode = "combine",
    })
    for line = block.line, block.endLine - 1 do
      page.code_blocks[line - skipped] = block
    end
  end
end

function draw.reasoning(page, item)
  local _, words = item.text:gsub("%S+", "")
  page:line({ "Reasoning · " .. text.plural(words, "word"), "AgentLsMuted" })
  page:mark(0, 0, { sign_text = item.expanded and "▾" or "▸", sign_hl_group = "AgentLsMuted" })
  if item.expanded then
    page:text(vim.trim(item.text), "AgentLsMuted", "  ")
  end
end

function draw.notice(page, item)
  if item.event.syntax == "diff" then
    page:diff(text.lines(item.text))
  else
    page:text(item.text, NOTICE_GROUPS[item.level])
  end
  if item.event.changes then
    page:line({ "  gc", "AgentLsKey" }, { "  Review", "AgentLsMuted" })
  end
end

draw.ending = draw.notice

--- The last lines of a command's output, or all of them.
---@return string[] shown
---@return integer hidden
local function tail(output, expanded)
  local lines = output:find("%S") and text.lines(text.terminal_output(output)) or {}
  local hidden = expanded and 0 or math.max(#lines - OUTPUT_LINES, 0)
  return vim.list_slice(lines, hidden + 1), hidden
end

local function draw_output(page, lines, hidden)
  page:hidden(hidden)
  for _, line in ipairs(lines) do
    page:line({ "  " .. line, "AgentLsMuted" })
  end
end

local function draw_result(page, item)
  local result = item.outcome
  -- The rest of an error, and of a job's start, is advice for the model.
  local starts_a_job = vim.tbl_get(item.event, "arguments", "background") == true and not result.isError
  local has_output = result.kind == "execute" and not starts_a_job
  local shows_content = not result.changes and (has_output or (item.expanded and not result.isError))
  local lines, hidden = tail(shows_content and result.content or "", item.expanded)
  local headline = text.terminal_output(result.headline)
  if not table.concat(lines, "\n"):find(headline, 1, true) then -- Nothing is said twice.
    page:text(headline, result.isError and "AgentLsError" or "AgentLsMuted", "  ")
  end
  draw_output(page, lines, hidden)
  if result.changes then
    page:changes(result.changes, not item.expanded and DIFF_LINES or nil)
  end
  for _, problem in ipairs(result.newErrors or {}) do
    page:text("New error: " .. problem, "AgentLsError", "  ")
  end
end

---@param milliseconds integer
local function duration(milliseconds)
  return milliseconds < 1000 and ("%d ms"):format(milliseconds) or ("%.1f s"):format(milliseconds / 1000)
end

--- A script, or a commit's message, keeps its lines.
local function draw_summary(page, item)
  local name, subject = item.summary:match("^(%S*)(.*)$")
  local time = item.outcome and item.outcome.durationMs and "  " .. duration(item.outcome.durationMs) or ""
  local lines = text.lines(subject)
  for index, line in ipairs(lines) do
    page:line(
      index == 1 and { name, "AgentLsKey" } or { "  " },
      { line },
      { index == #lines and time or "", "AgentLsMuted" }
    )
  end
end

function draw.tool(page, item)
  local outcome = item.outcome
  draw_summary(page, item)
  local sign, group = "✓", "AgentLsOk"
  if item.open then
    sign, group = "●", "AgentLsKey"
    draw_output(page, tail(item.text, item.expanded))
  elseif not outcome then
    sign, group = "✗", "AgentLsWarning"
    page:text("The server stopped.", group, "  ")
  elseif outcome.type == "tool_cancelled" then
    sign, group = "✗", "AgentLsWarning"
    draw_output(page, tail(outcome.partialOutput or "", item.expanded))
    page:text(
      (outcome.headline or CANCELLED[outcome.source]) .. (outcome.note and "\nNote: " .. outcome.note or ""),
      group,
      "  "
    )
  else
    if outcome.isError then
      sign, group = "✗", "AgentLsError"
    end
    draw_result(page, item)
  end
  page:mark(0, 0, { sign_text = sign, sign_hl_group = group })
end

--- The last line is no choice, because the cursor rests there and <CR> must not answer by accident.
local function draw_choices(page, question, footer)
  if page.lines[#page.lines] ~= "" then
    page:line()
  end
  for _, choice in ipairs(choices.of(question)) do
    page.choices[page:line({ choice.key or "  ", "AgentLsKey" }, { "  " .. choice.label })] = choice
  end
  page:line({ footer, "AgentLsMuted" })
  page:mark_rows(0, { sign_text = "▎", sign_hl_group = "AgentLsWarning" })
end

function draw.approval(page, question)
  local params, request = question.params, question.params.request
  if params.question then
    page:text(params.question)
  end
  page:text(("Allow %s?"):format(params.summary), "AgentLsTitle")
  page:line({ params.purpose or "", "AgentLsMuted" })
  page:line()
  if request then
    local fallback = request.fallback ~= "" and request.fallback or "not said"
    local form = "Action: %s\nReason: %s\nIf denied: %s\nRequested scope: %s"
    page:text(form:format(request.action, request.reason, fallback, request.scope), nil, "  ")
  elseif params.changes then
    page:changes(params.changes, not question.expanded and DIFF_LINES or nil)
  else
    for name, value in vim.spairs(params.arguments) do -- Whatever the summary leaves out.
      local shown = type(value) == "string" and value or vim.json.encode(value)
      if not params.summary:find(shown, 1, true) then
        page:text(("%s: %s"):format(name, shown), nil, "  ")
      end
    end
  end
  for _, warning in ipairs(params.warnings or {}) do
    page:text(warning, "AgentLsWarning")
  end
  local rejected = #vim.tbl_filter(function(accepted)
    return not accepted
  end, vim.tbl_values(question.verdicts))
  if rejected > 0 then
    page:text(("Allowing leaves out the %s that you rejected."):format(text.plural(rejected, "hunk")), "AgentLsWarning")
  end
  draw_choices(page, question, "Press the keys in Normal mode, or <CR> on a line.")
end

function draw.ask(page, question)
  markdown.add(page, text.lines(question.params.markdown), question)
  draw_choices(page, question, "Or type your answer below, and send it.")
end

--- The item's page, drawn again only if the item has changed.
---@param item agent_ls.Item
---@return agent_ls.Page
function M.page(item)
  if not item.page then
    item.page = Page.new()
    draw[item.kind](item.page, item)
    if item.usage then
      item.page:line({ usage.in_full(item.usage), "AgentLsMuted" })
    end
  end
  return item.page
end

---@param activity string
---@param progress? number
function M.activity(activity, progress)
  local page, width = Page.new(), 24
  page:line({ activity .. (progress and "" or "…"), "AgentLsMuted" })
  if progress then
    local done = math.floor(width * progress)
    page:line({ ("━"):rep(done), "AgentLsKey" }, { ("─"):rep(width - done), "AgentLsMuted" })
  end
  return page
end

---@param messages { text: string, delivery: "steer"|"queue" }[]
---@param is_held_up boolean A question is open, so the turn gets no further by itself.
function M.waiting(messages, is_held_up)
  local page = Page.new()
  for _, message in ipairs(messages) do
    local row = page:line({ DUE[message.delivery], "AgentLsMuted" }, { message.text })
    page:mark(row, 0, { sign_text = "↳", sign_hl_group = "AgentLsKey" })
  end
  if is_held_up then
    page:line({ "Nothing is sent until you answer the question above.", "AgentLsWarning" })
  end
  page:line({ "gb", "AgentLsKey" }, { #messages > 1 and "  Take the last back" or "  Take it back", "AgentLsMuted" })
  return page
end

function M.welcome()
  local page = Page.new()
  page:line({ "Ask about your code, or describe a change." })
  page:line()
  for _, hint in ipairs({ { "/", "commands" }, { "@", "attach a file" }, { "<C-s>", "send" }, { "g?", "all keys" } }) do
    page:line({ ("%-7s"):format(hint[1]), "AgentLsKey" }, { hint[2], "AgentLsMuted" })
  end
  return page
end

return M
