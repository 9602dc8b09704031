import type { JSX } from 'preact';
import { openDialog, Dialog } from './actions.tsx';
import { Badge } from './components.tsx';
import { linkTo, linkToTable, parentOf, routeOf } from './route.ts';

const focus = (selector: string): void => document.querySelector<HTMLElement>(selector)?.focus();

function moveAmongStops(by: 1 | -1): void {
  const stops = [...document.querySelectorAll<HTMLElement>('main [data-stop]')];
  const at = stops.indexOf(document.activeElement as HTMLElement);
  stops[Math.min(stops.length - 1, Math.max(0, at + by))]?.focus();
}

/** No key changes a run, so a stray key press can't start anything. */
const KEYS: Record<string, [does: string, run: () => void]> = {
  o: ['Go to the overview', () => location.assign(linkTo({}))],
  u: ['Go up: job, run, pipeline', () => location.assign(linkTo(parentOf(routeOf(location.hash))))],
  t: ['Go to the tables', () => location.assign(linkToTable())],
  j: ['Next item', () => moveAmongStops(1)],
  k: ['Previous item', () => moveAmongStops(-1)],
  '/': ['Search; Enter opens the best match', () => focus('input[type=search]')],
  r: ['Move to the button that fixes it; Enter presses it', () => focus('main button.primary')],
  '?': ['Show this', () => openDialog(<KeysDialog />)],
};

export function onKey(event: KeyboardEvent): void {
  const isTyping = (event.target as Element).closest('input:not([type=checkbox]), dialog') !== null;
  const key = KEYS[event.key];
  if (!key || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  key[1]();
}

const MEANINGS = [
  ['failed', 'needs a retry'],
  ['stale', 'its inputs changed, and only a person may repeat it'],
  ['interrupted', 'its process was stopped'],
  ['blocked', 'is below a job that needs a person'],
  ['waiting', 'for a job, a flag, a file, a table or its turn'],
  ['queued', 'is about to start'],
  ['running', ''],
  ['cancelled', 'by a person'],
  ['skipped', 'by itself or by a person'],
  ['marked', 'as succeeded by a person, without running'],
  ['warned', 'succeeded, with warnings'],
  ['succeeded', ''],
] as const;

export function KeysDialog(): JSX.Element {
  return (
    <Dialog title="Keys and signs">
      <dl class="facts">
        {Object.entries(KEYS).map(([key, [does]]) => (
          <div key={key}>
            <dt>
              <kbd>{key}</kbd>
            </dt>
            <dd>{does}</dd>
          </div>
        ))}
        <div>
          <dt>
            <kbd>←</kbd> <kbd>↑</kbd> <kbd>↓</kbd> <kbd>→</kbd>
          </dt>
          <dd>Move in the grid</dd>
        </div>
        {MEANINGS.map(([state, meaning]) => (
          <div key={state}>
            <dt>
              <Badge state={state} />
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
