import type { Action } from '../compiler/manifest.ts';
import { ingestWork } from './ingest/ingest.ts';
import { codeWork } from './code/code.ts';
import { containerWork } from './container/container.ts';
import { scriptWork } from './script/script.ts';
import { selectWork } from './select/select.ts';
import type { Work } from '../engine/job-kind.ts';

const WORK: Record<Action['kind'], Work> = {
  select: selectWork,
  script: scriptWork,
  ingest: ingestWork,
  code: codeWork,
  container: containerWork,
};

export const workFor = ({ kind }: Action): Work => WORK[kind];
