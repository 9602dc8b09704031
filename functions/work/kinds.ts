import type { Action } from '../../lib/compiler/manifest.ts';
import { ingestWork } from '../ingest/work.ts';
import { codeWork } from './code.ts';
import { containerWork } from './container.ts';
import { scriptWork } from './script.ts';
import { selectWork } from './select.ts';
import type { Work } from './work.ts';

const WORK: Record<Action['kind'], Work> = {
  select: selectWork,
  script: scriptWork,
  ingest: ingestWork,
  code: codeWork,
  container: containerWork,
};

export const workFor = ({ kind }: Action): Work => WORK[kind];
