import type { JSX } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { isDone } from '../../../lib/engine/rules/job-record.ts';
import type { JobState } from '../../../lib/engine/rules/status.ts';
import { byUrgency } from '../../api/urgency.ts';
import type { RunJob, RunView } from '../../api/views.ts';
import { formatDuration } from '../shared/format.ts';
import { linkTo } from '../shared/route.ts';
import { layOut, NODE } from './graph-layout.ts';

/** Names can't be read below this zoom. A graph too large to fit at it opens centred on its most urgent job. */
const READABLE_ZOOM = 0.7;
const SCROLLBAR_PX = 16;
const ZOOM_STEP = 1.25;

interface Node {
  id: string;
  inputs: string[];
  name: string;
  note: string;
  title: string;
  state: JobState;
  href?: string;
  isOutside?: boolean;
}

function nodesOf({ pipeline, run, outside }: RunView, jobs: RunJob[]): Node[] {
  const wanted = new Set(jobs.flatMap(({ inputs }) => inputs));
  const beyond = outside
    .filter(({ id }) => wanted.has(id))
    .map(({ id, label, detail, state, ref }): Node => {
      const [name, note] = ref ? [ref.job, `${ref.pipeline} · ${detail}`] : [label, detail];
      return {
        id,
        inputs: [],
        name,
        note,
        title: `${label}, ${detail}: ${state}`,
        state,
        href: ref && linkTo(ref),
        isOutside: true,
      };
    });
  const own = jobs.map(({ id, inputs, state, spans, detail }): Node => {
    const dot = id.lastIndexOf('.');
    const last = spans.at(-1);
    const status = state === 'succeeded' && last?.end !== undefined ? formatDuration(last.end - last.start) : state;
    const title = `${id}: ${state}${detail ? `\n${detail}` : ''}`;
    const note = `${id.slice(0, dot)} · ${status}`;
    return { id, inputs, name: id.slice(dot + 1), note, title, state, href: linkTo({ pipeline, run, job: id }) };
  });
  return [...beyond, ...own];
}

export function RunGraph({ view, jobs }: { view: RunView; jobs: RunJob[] }): JSX.Element {
  const nodes = useMemo(() => nodesOf(view, jobs), [view, jobs]);
  const layout = useMemo(() => layOut(nodes), [view.revision, nodes.map(({ id }) => id).join('|')]);
  const { width, height, corners, edges } = layout;
  const pane = useRef<HTMLDivElement>(null);
  /** `x` and `y` are the point of the graph to bring to the middle of the pane. */
  const [viewport, setViewport] = useState({ zoom: 1, x: 0, y: 0 });
  const [near, setNear] = useState<string | undefined>(undefined);
  const fitting = (): number => Math.min(1, pane.current!.clientWidth / width, pane.current!.clientHeight / height);

  useLayoutEffect(() => {
    const [worst] = nodes.toSorted(byUrgency);
    const { x, y } = corners.get(worst!.id)!;
    const across = Math.min(1, (pane.current!.clientWidth - SCROLLBAR_PX) / width);
    const zoom = fitting() >= READABLE_ZOOM ? fitting() : Math.max(READABLE_ZOOM, across);
    setViewport({ zoom, x: x + NODE.width / 2, y });
  }, [layout]);
  useLayoutEffect(() => {
    const { clientWidth, clientHeight } = pane.current!;
    pane.current!.scrollTo(viewport.x * viewport.zoom - clientWidth / 2, viewport.y * viewport.zoom - clientHeight / 2);
  }, [viewport]);
  function zoomTo(zoom: number): void {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = pane.current!;
    setViewport({
      zoom,
      x: (scrollLeft + clientWidth / 2) / viewport.zoom,
      y: (scrollTop + clientHeight / 2) / viewport.zoom,
    });
  }

  const drawing = useMemo(
    () => nodes.map((node) => <Box key={node.id} node={node} {...corners.get(node.id)!} onNear={setNear} />),
    [nodes, layout],
  );
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const kindOf = ({ from, to }: (typeof edges)[number]): string => {
    const source = byId.get(from)!;
    const weight = from === near || to === near ? 'near' : isDone(source) ? 'passed' : 'pending';
    return source.isOutside ? `${weight} outside` : weight;
  };
  const lines = ['passed', 'pending', 'near'].flatMap((weight) => [weight, `${weight} outside`]);
  return (
    <div class="graph">
      <div class="scroll" ref={pane}>
        <div
          class="graph-room"
          style={{ width: `${Math.floor(width * viewport.zoom)}px`, height: `${Math.floor(height * viewport.zoom)}px` }}
        >
          <div class="graph-sheet" style={{ transform: `scale(${viewport.zoom})` }}>
            <svg width={width} height={height} aria-hidden="true">
              {lines.map((kind) => (
                <path
                  key={kind}
                  class={kind}
                  d={edges.flatMap((edge) => (kindOf(edge) === kind ? edge.path : [])).join('')}
                />
              ))}
            </svg>
            {drawing}
          </div>
        </div>
      </div>
      <div class="zoom">
        <button
          aria-label="Zoom out"
          onClick={() => zoomTo(Math.max(fitting() / ZOOM_STEP, viewport.zoom / ZOOM_STEP))}
        >
          −
        </button>
        <button aria-label="Zoom in" onClick={() => zoomTo(Math.min(2, viewport.zoom * ZOOM_STEP))}>
          +
        </button>
        <button onClick={() => zoomTo(fitting())}>Fit</button>
      </div>
    </div>
  );
}

function Box({ node, x, y, onNear }: { node: Node; x: number; y: number; onNear: (id?: string) => void }): JSX.Element {
  const { id, name, note, title, state, href, isOutside } = node;
  const [enter, leave] = [(): void => onNear(id), (): void => onNear()];
  return (
    <a
      class={`node ${state}${isOutside ? ' outside' : ''}`}
      style={{ left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` }}
      {...{ href: href!, title, onMouseEnter: enter, onFocus: enter, onMouseLeave: leave, onBlur: leave }}
      data-stop={href && true}
      aria-label={title}
    >
      <span class={`mark ${state}`} />
      <strong>{name}</strong>
      <small>{note}</small>
    </a>
  );
}
