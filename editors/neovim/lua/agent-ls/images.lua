--- Makes attachments of image files, and of the image in the system's clipboard.
local text = require("agent-ls.text")

local M = {}

local MAX_MEGABYTES = 20
local EXTENSIONS = { "png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff" }
local PNG_SIGNATURE = "\137PNG"
local READER_TIMEOUT_MS = 3000
--- `needs` is the environment variable that shows that the program can work.
local READERS = {
  { command = { "pngpaste", "-" } },
  { command = { "wl-paste", "--type", "image/png" }, needs = "WAYLAND_DISPLAY" },
  { command = { "xclip", "-selection", "clipboard", "-target", "image/png", "-out" }, needs = "DISPLAY" },
}

local pasted_count = 0

---@param path string
---@return boolean
function M.is_image_file(path)
  local stat = vim.list_contains(EXTENSIONS, path:lower():match("%.(%a+)$")) and vim.uv.fs_stat(path)
  return stat and stat.type == "file" or false
end

---@param name string
---@param bytes integer
---@return string? problem
local function check_size(name, bytes)
  if bytes > MAX_MEGABYTES * 2 ^ 20 then
    return ("%s is larger than %d MB, so it was not attached."):format(name, MAX_MEGABYTES)
  end
end

---@param name string
---@param data string
local function attachment(name, data)
  return { type = "image", name = text.well_formed(name), data = vim.base64.encode(data) }
end

--- The bytes are sent, and not the path, because the server opens no file outside the workspace.
---@param path string
---@return table? attachment
---@return string? problem
function M.from_file(path)
  local name = vim.fs.basename(path)
  local too_large = check_size(name, vim.fn.getfsize(path))
  if too_large then
    return nil, too_large
  end
  local file, problem = io.open(path, "rb")
  if not file then
    return nil, "Cannot read " .. problem
  end
  local data = file:read("*a")
  file:close()
  return attachment(name, data)
end

--- It waits for the program, so that a message which is sent with the very next key has the image.
---@return table? attachment
---@return string? problem
function M.from_clipboard()
  local readers = vim.tbl_filter(function(reader)
    return vim.fn.executable(reader.command[1]) == 1 and (not reader.needs or vim.env[reader.needs] ~= nil)
  end, READERS)
  if #readers == 0 then
    return nil, "Pasting an image needs a desktop with wl-paste, xclip or pngpaste. :Agent attach FILE needs none."
  end
  for _, reader in ipairs(readers) do
    local done = vim.system(reader.command):wait(READER_TIMEOUT_MS)
    -- xclip may give text, whatever it was asked for.
    if done and done.code == 0 and vim.startswith(done.stdout, PNG_SIGNATURE) then
      local too_large = check_size("The clipboard's image", #done.stdout)
      if too_large then
        return nil, too_large
      end
      pasted_count = pasted_count + 1
      return attachment(("clipboard-%d.png"):format(pasted_count), done.stdout)
    end
  end
  return nil, "The clipboard holds no image."
end

return M
