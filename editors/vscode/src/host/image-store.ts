/** Keeps unsent images in files. VS Code copies the whole stored draft at every key, so they cannot be in that. */

import { randomUUID } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { Uri } from "vscode";
import type { ImageAttachment } from "../protocol";

export interface StoredImage {
  type: "image";
  name: string;
  /** Its name in the store's folder. */
  file: string;
}

export class ImageStore {
  readonly folder: Uri;

  constructor(storage: Uri) {
    this.folder = Uri.file(join(storage.fsPath, "unsent-images"));
  }

  async keep(name: string, bytes: Uint8Array): Promise<StoredImage> {
    const image: StoredImage = { type: "image", name, file: randomUUID() + extname(name) };
    await mkdir(this.folder.fsPath, { recursive: true, mode: 0o700 });
    await writeFile(this.pathOf(image), bytes);
    return image;
  }

  async load(image: StoredImage): Promise<ImageAttachment> {
    try {
      return { type: "image", name: image.name, data: await readFile(this.pathOf(image), "base64") };
    } catch {
      throw new Error(`${image.name} can no longer be read. Remove it, and attach it again.`);
    }
  }

  discard(image: StoredImage): void {
    rm(this.pathOf(image)).catch(() => undefined); // The user can do nothing about it.
  }

  private pathOf({ file }: StoredImage): string {
    return join(this.folder.fsPath, file);
  }
}
