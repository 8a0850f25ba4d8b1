--- Draws a rewrite over the buffer, whose text it never touches. The marks follow what the user types.
local text = require("agent-ls.text")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("agent-ls.rewrite")
local KEYS = { { "ga", "accept" }, { "gd", "reject" }, { "gn", "refine" } }

---@param buffer integer
function M.clear(buffer)
  if api.nvim_buf_is_valid(buffer) then
    api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
end

---@param buffer integer
---@param range lsp.Range
---@param activity? string
function M.waiting(buffer, range, activity)
  M.clear(buffer)
  local label = activity and { { (" %s "):format(activity), "AgentLsChip" }, { " <Esc> cancel", "AgentLsMuted" } }
  api.nvim_buf_set_extmark(buffer, namespace, range.start.line, range.start.character, {
    end_row = range["end"].line,
    end_col = range["end"].character,
    hl_group = "AgentLsRewriting",
    virt_text = label,
    strict = false,
  })
end

--- Virtual text has no tab stops of its own.
---@param buffer integer
---@param line string
local function added_line(buffer, line)
  local shown = api.nvim_buf_call(buffer, function()
    local done = ""
    for piece, tab in line:gmatch("([^\t]*)(\t?)") do
      done = done .. piece
      done = done .. (" "):rep(vim.fn.strdisplaywidth(tab, vim.fn.strdisplaywidth(done)))
    end
    return done
  end)
  return { { shown .. (" "):rep(vim.o.columns), "AgentLsNewLine" } }
end

--- Says by how many lines the user's typing has moved a line of the proposal's old text.
---@param old string
---@param buffer integer
---@return fun(line: integer): integer
local function shift_since(old, buffer)
  local now = table.concat(api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n"
  local hunks = (vim.text.diff or vim.diff)(old, now, { result_type = "indices" })
  return function(line)
    return vim.iter(hunks):fold(0, function(shift, hunk)
      return hunk[1] + math.max(hunk[2], 1) <= line and shift + hunk[4] - hunk[2] or shift
    end)
  end
end

---@param buffer integer
---@param params table Those of `agent/approve`.
function M.diff(buffer, params)
  M.clear(buffer)
  local file = params.changes[1]
  local new_lines, shift_of = text.lines(file.newText), shift_since(file.oldText, buffer)
  for index, hunk in ipairs(file.hunks) do
    local first, below = hunk.oldStart - 1 + shift_of(hunk.oldStart), {}
    for row = first, first + hunk.oldLines - 1 do
      api.nvim_buf_set_extmark(buffer, namespace, row, 0, { line_hl_group = "AgentLsOldLine", strict = false })
    end
    for line = hunk.newStart, hunk.newStart + hunk.newLines - 1 do
      table.insert(below, added_line(buffer, new_lines[line] or ""))
    end
    if index == #file.hunks then
      for _, warning in ipairs(params.warnings or {}) do
        table.insert(below, { { warning, "AgentLsWarning" } })
      end
      local hints = {}
      for _, key in ipairs(KEYS) do
        vim.list_extend(hints, { { key[1], "AgentLsKey" }, { (" %s  "):format(key[2]), "AgentLsMuted" } })
      end
      table.insert(below, hints)
    end
    local last = first + hunk.oldLines - 1
    local options = { virt_lines = below, virt_lines_above = last < 0, strict = false }
    api.nvim_buf_set_extmark(buffer, namespace, math.max(last, 0), 0, options)
    if last < 0 and api.nvim_get_current_buf() == buffer and vim.fn.line("w0") == 1 then
      vim.fn.winrestview({ topfill = #below }) -- Lines above the first are out of sight otherwise.
    end
  end
end

return M
