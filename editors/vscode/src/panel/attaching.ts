/** Attaches what the user pastes or drops. */

import { isImage, whyRefused } from "../images";
import { focusComposer } from "./controls";
import { act, request } from "./host";

/** The explorer lists all dragged files in the first, and only one in the second. */
const URI_LISTS = ["application/vnd.code.uri-list", "text/uri-list"];

let attaching = Promise.resolve();

/** A message must not overtake the image that was pasted just before it. */
export const allAttached = () => attaching;

/** Says whether it was images that were pasted. */
export function pasteImages(clipboard: DataTransfer): boolean {
  // A spreadsheet or a word processor adds a picture of the text that was copied.
  if (clipboard.getData("text/plain") && clipboard.getData("text/html")) return false;
  const images = Array.from(clipboard.files).filter(({ name }) => isImage(name));
  images.forEach(attach);
  return images.length > 0;
}

export function acceptDrops(): void {
  for (const type of ["dragenter", "dragover", "drop"] as const) {
    document.addEventListener(type, (event) => {
      const dragged = event.dataTransfer;
      if (!dragged?.types.some((kind) => kind === "Files" || URI_LISTS.includes(kind))) return;
      event.preventDefault();
      event.stopPropagation(); // VS Code would take the drag over, to open the file.
      if (type === "drop") drop(dragged);
    });
  }
}

function drop(dragged: DataTransfer): void {
  const uris = URI_LISTS.map((kind) => dragged.getData(kind)).find(Boolean);
  if (dragged.files.length) Array.from(dragged.files).forEach(attach);
  else if (uris) act("attachUris", uris.trim().split(/\r?\n/));
  focusComposer();
}

function attach(file: File): void {
  const refusal = whyRefused(file.name, file.size);
  if (refusal) {
    act("showError", refusal);
    return;
  }
  attaching = attaching.then(async () => {
    const data = await inBase64(file);
    if (data) await request("attachImage", file.name, data);
    else act("showError", `${file.name} is empty, or cannot be read.`);
  });
}

function inBase64(file: File): Promise<string | undefined> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(typeof reader.result === "string" ? reader.result.split(",")[1] : undefined);
    reader.readAsDataURL(file);
  });
}
