import { SourceMap, type SourceMapping } from 'node:module';

const INLINE_MAP = '//# sourceMappingURL=data:application/json;base64,';
const FRAME = /modules\/\w+\.mjs:(\d+):(\d+)/g;

export interface SourcePlace {
  /** Relative to the folder of the file that was bundled. */
  file: string;
  line: number;
}

/** The frames of a stack trace that lie in a user's own files, innermost first. */
export type PlaceFinder = (stack: string) => SourcePlace[];

/** `source` is the built module. Its map is read once, at the first error. */
export function placeFinderOf(source: string): PlaceFinder {
  const at = source.lastIndexOf(INLINE_MAP);
  if (at === -1) return () => [];
  let map: SourceMap | undefined;
  return (stack) =>
    [...stack.matchAll(FRAME)].flatMap(([, line, column]) => {
      map ??= decodeMap(source.slice(at + INLINE_MAP.length));
      const found: Partial<SourceMapping> = map.findEntry(Number(line) - 1, Number(column) - 1);
      const { originalSource, originalLine = 0 } = found;
      if (originalSource === undefined || originalSource.includes('node_modules/')) return [];
      return [{ file: decodeURIComponent(originalSource), line: originalLine + 1 }];
    });
}

function decodeMap(lines: string): SourceMap {
  const [encoded = ''] = lines.split('\n');
  return new SourceMap(JSON.parse(Buffer.from(encoded, 'base64').toString()) as SourceMap['payload']);
}
