import { posix } from 'node:path';
import type { Place } from '../user-error.ts';

export const CONFIG_FILE = 'pipeline.yaml';

/** TypeScript built into one module. */
export interface Bundle {
  name: string;
  code: string;
}

/** A pipeline's folder. Paths are relative to it, with `/`. */
export interface PipelineFiles {
  name: string;
  /** As messages should show it. */
  folder: string;
  /** It has a pipeline.yaml. */
  configured: boolean;
  /** Its `.sql` and `.job.ts` files. */
  files: string[];
  /** Undefined when there is no such file. */
  read(path: string): string | undefined;
  bundle(path: string, namedAt?: Place): Bundle;
}

export function shownPath({ folder }: PipelineFiles, path: string): string {
  return posix.join(folder, path);
}

/** With no BOM and with `\n` for every line end, so that a revision does not depend on them. */
export function textOf(source: PipelineFiles, path: string): string | undefined {
  const text = source.read(path)?.replace(/^\uFEFF/, '');
  return text?.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
}
