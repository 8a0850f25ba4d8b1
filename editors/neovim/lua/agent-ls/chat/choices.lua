--- The ways to answer a question, each with its key.
local questions = require("agent-ls.questions")
local review = require("agent-ls.review")

local M = {}

---@class agent_ls.Choice
---@field key? string
---@field label string
---@field choose fun()

local OPTION_KEYS = {
  allow = { call = "ga", session = "gs", project = "gp" },
  deny = { call = "gd", session = "gS", project = "gP" },
}

--- Two keys each, so that a stray word does not answer. Not `gr`, which begins Neovim's LSP mappings.
M.KEYS = { "ga", "gs", "gp", "gd", "gS", "gP", "gn", "gh", "g1", "g2", "g3", "g4", "g5", "g6", "g7", "g8", "g9" }

---@param question agent_ls.Question
---@return agent_ls.Choice[]
function M.of(question)
  local choices = {}
  local function offer(key, label, act, argument)
    local function choose()
      act(question, argument)
    end
    table.insert(choices, { key = key, label = label, choose = choose })
  end
  if question.kind == "ask" then
    for index, choice in ipairs(question.params.choices or {}) do
      offer(index < 10 and "g" .. index or nil, choice, questions.answer, { text = choice })
    end
    offer("gd", "Cancel", questions.answer, {})
    return choices
  end
  if question.params.changes then
    offer("gh", "Review hunk by hunk", review.open)
  end
  for _, option in ipairs(question.params.options) do
    local key = vim.tbl_get(OPTION_KEYS, option.decision, option.scope)
    if option.decision == "allow" then
      offer(key, option.label, questions.allow, option.scope)
    else
      offer(key, option.label, questions.answer, { decision = option.decision, scope = option.scope })
    end
    if key == "gd" then
      offer("gn", "Deny with a note", questions.deny_with_note)
    end
  end
  return choices
end

--- What `key` means for the oldest question.
---@param key string
---@return agent_ls.Choice?
function M.for_key(key)
  return vim.iter(questions.pending[1] and M.of(questions.pending[1]) or {}):find(function(choice)
    return choice.key == key
  end)
end

return M
