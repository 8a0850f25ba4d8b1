--- The drawing of one item: lines, and marks whose rows count from its top.
local text = require("agent-ls.text")

---@alias agent_ls.Chunk { [1]: string, [2]?: string } Text and its highlight group.
---@alias agent_ls.Mark { [1]: integer, [2]: integer, [3]: vim.api.keyset.set_extmark } Row, column and options.

---@class agent_ls.Page
---@field lines string[]
---@field marks agent_ls.Mark[]
---@field choices table<integer, agent_ls.Choice> By row, from 0.
---@field code_blocks table<integer, agent_ls.CodeBlock> By row, from 0.
local Page = {}
Page.__index = Page

local DIFF_GROUPS = { ["+"] = "AgentLsAdded", ["-"] = "AgentLsRemoved", ["@"] = "AgentLsMuted" }

function Page.new()
  return setmetatable({ lines = {}, marks = {}, choices = {}, code_blocks = {} }, Page)
end

---@param row integer
---@param column integer
---@param options vim.api.keyset.set_extmark
function Page:mark(row, column, options)
  table.insert(self.marks, { row, column, options })
end

---@param ... agent_ls.Chunk
---@return integer row
function Page:line(...)
  local row, line = #self.lines, ""
  for _, chunk in ipairs({ ... }) do
    local piece = chunk[1]:gsub("\n", "↵")
    if chunk[2] then
      self:mark(row, #line, { end_col = #line + #piece, hl_group = chunk[2] })
    end
    line = line .. piece
  end
  table.insert(self.lines, line)
  return row
end

---@param content string
---@param group? string
---@param indent? string
function Page:text(content, group, indent)
  for _, line in ipairs(text.lines(content)) do
    self:line({ indent or "" }, { line, group })
  end
end

---@param count integer
function Page:hidden(count)
  if count > 0 then
    self:line({ ("  … %s  "):format(text.plural(count, "more line")), "AgentLsMuted" }, { "<Tab>", "AgentLsKey" })
  end
end

---@param lines string[]
---@param indent? string
function Page:diff(lines, indent)
  for _, line in ipairs(lines) do
    self:line({ indent or "" }, { line, DIFF_GROUPS[line:sub(1, 1)] })
  end
end

--- The changed lines of a diff, with one line of context.
---@param diff string[]
local function condensed(diff)
  local kept, last = {}, nil
  for index, line in ipairs(diff) do
    local near_change = vim.iter(vim.list_slice(diff, math.max(index - 1, 1), index + 1)):any(function(other)
      return other:find("^[+-]")
    end)
    if near_change and not line:find("^@") and not line:find("^ %s*$") then
      table.insert(kept, last and index > last + 2 and " …" or nil)
      table.insert(kept, line)
      last = index
    end
  end
  return kept
end

--- The diffs of a call, without their `---` and `+++` lines.
---@param changes table[]
---@param limit? integer Condense them, and show no more lines than this.
function Page:changes(changes, limit)
  local lines = {}
  for _, file in ipairs(changes) do
    if #changes > 1 or file.diff == "" then
      table.insert(lines, ("%s %s%s"):format(file.kind, file.path, file.newPath and " → " .. file.newPath or ""))
    end
    local diff = vim.list_slice(text.lines(file.diff), 3)
    vim.list_extend(lines, limit and condensed(diff) or diff)
  end
  self:diff(vim.list_slice(lines, 1, limit), "  ")
  self:hidden(#lines - (limit or #lines))
end

--- Marks each row from `first` to the last.
---@param first integer
---@param options vim.api.keyset.set_extmark
function Page:mark_rows(first, options)
  for row = first, #self.lines - 1 do
    self:mark(row, 0, options)
  end
end

return Page
