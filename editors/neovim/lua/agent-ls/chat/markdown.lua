--- Highlights Markdown. Each text is parsed alone, so an open fence cannot spill into the rest of the chat.
local text = require("agent-ls.text")

local api = vim.api
local M = {}

local MAX_BYTES = 100000
local MAX_SYNTAX_BYTES = 20000
local CONCEALED = { code_span_delimiter = true, emphasis_delimiter = true, fenced_code_block_delimiter = true }
local SKIPPED_CAPTURES = { spell = true, nospell = true, conceal = true, ["markup.raw.block"] = true }
local SHELLS = { shell = "sh", console = "sh", bash = "sh" }

local FENCES = "(fenced_code_block) @block"

--- Asks Vim's regex syntax, for a language that has no Tree-sitter parser here.
---@param filetype string
---@param code string
---@return agent_ls.Mark[]
local function syntax_marks(filetype, code)
  local buffer, lines, marks = api.nvim_create_buf(false, true), text.lines(code), {}
  api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  api.nvim_buf_call(buffer, function()
    vim.bo.syntax = filetype
    for row, line in ipairs(lines) do
      local start, id = 0, 0
      for column = 0, #line do
        local here = column < #line and vim.fn.synID(row, column + 1, 1) or 0
        if here ~= id then
          if id ~= 0 then
            table.insert(marks, { row - 1, start, { end_col = column, hl_group = vim.fn.synIDattr(id, "name") } })
          end
          start, id = column, here
        end
      end
    end
  end)
  api.nvim_buf_delete(buffer, { force = true })
  return marks
end

--- The filetype of a fence's language, if Tree-sitter does not highlight it already.
---@param fence string
---@return string?
local function syntax_for(fence)
  local language = fence:lower():match("[`~]+%s*([%w_+-]+)")
  if language and not vim.treesitter.language.add(vim.treesitter.language.get_lang(language) or language) then
    return SHELLS[language] or vim.filetype.match({ filename = "code." .. language }) or language
  end
end

---@param page agent_ls.Page
---@param top integer
---@param block TSNode
---@param lines string[]
---@param cache table<string, agent_ls.Mark[]>
local function mark_code(page, top, block, lines, cache)
  local first, closing = block:start(), block:child(block:child_count() - 1)
  local is_closed = closing:type() == "fenced_code_block_delimiter" and closing:start() > first
  local last = is_closed and closing:start() or math.min(block:end_(), #lines) - 1
  for row = first, last do
    page:mark(top + row, 0, { line_hl_group = "AgentLsCode" })
  end
  for _, row in ipairs({ first, is_closed and last or nil }) do
    page:mark(top + row, 0, { end_col = #lines[row + 1], hl_group = "AgentLsMuted", priority = 5000 })
  end
  local filetype, code = is_closed and syntax_for(lines[first + 1]), table.concat(lines, "\n", first + 2, last)
  if filetype and #code <= MAX_SYNTAX_BYTES then
    cache[filetype .. code] = cache[filetype .. code] or syntax_marks(filetype, code)
    for _, mark in ipairs(cache[filetype .. code]) do
      page:mark(top + first + 1 + mark[1], mark[2], mark[3])
    end
  end
end

---@param page agent_ls.Page
---@param top integer
---@param parser vim.treesitter.LanguageTree
---@param source string
local function mark_captures(page, top, parser, source)
  parser:for_each_tree(function(tree, language)
    local query = vim.treesitter.query.get(language:lang(), "highlights")
    if not query then
      return
    end
    for id, node in query:iter_captures(tree:root(), source) do
      local row, column, end_row, end_column = node:range()
      -- Underscores stay, or `__init__.py` would read `init.py`.
      local hidden = CONCEALED[node:type()] and vim.treesitter.get_node_text(node, source) ~= "_"
      local name, conceal = query.captures[id], hidden and "" or nil
      if conceal or not (SKIPPED_CAPTURES[name] or vim.startswith(name, "_")) then
        local group = ("@%s.%s"):format(name, language:lang())
        page:mark(
          top + row,
          column,
          { end_row = top + end_row, end_col = end_column, hl_group = group, conceal = conceal }
        )
      end
    end
  end)
end

---@type table<table, table<string, agent_ls.Mark[]>> A reply is drawn many times while it streams.
local caches = setmetatable({}, { __mode = "k" })

---@param page agent_ls.Page
---@param lines string[]
---@param owner table The item that the text belongs to.
function M.add(page, lines, owner)
  local top, source = #page.lines, table.concat(lines, "\n") .. "\n"
  vim.list_extend(page.lines, lines)
  if #source > MAX_BYTES then
    return
  end
  caches[owner] = caches[owner] or {}
  -- A missing parser, or a query that does not fit it, costs only the colours.
  pcall(function()
    local parser = vim.treesitter.get_string_parser(source, "markdown")
    local root = parser:parse(true)[1]:root()
    for _, block in vim.treesitter.query.parse("markdown", FENCES):iter_captures(root, source) do
      mark_code(page, top, block, lines, caches[owner])
    end
    mark_captures(page, top, parser, source)
  end)
end

return M
