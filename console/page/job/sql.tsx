import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { JobSql } from '../../api/views.ts';
import { Panel } from '../shared/components.tsx';

export function Sql({ file, revision, attempt, own, error, reset, around }: JobSql): JSX.Element {
  const pane = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const marked = pane.current?.querySelector<HTMLElement>('.at-fault');
    pane.current?.scrollTo(0, marked ? marked.offsetTop - pane.current.clientHeight / 2 : 0);
  }, [attempt, error?.line]);
  const lines = own.trimEnd().split(/\r\n?|\n/);
  // An error at the end of the input may name the line after the last.
  const faulty = error?.line === undefined ? undefined : Math.min(error.line, lines.length);
  return (
    <Panel
      title={attempt === undefined ? 'SQL that it will send' : `SQL of attempt ${attempt}`}
      aside={
        <span class="muted">
          <code>{file}</code> at <code>{revision.slice(0, 8)}</code>, filled in for this run
        </span>
      }
    >
      <div class="sql" ref={pane} tabIndex={0} role="group" aria-label={file}>
        {lines.map((line, at) => (
          <div key={at} class={at + 1 === faulty ? 'at-fault' : undefined} data-line={at + 1}>
            <code>{line || '\n'}</code>
            {at + 1 === faulty && <p>{error?.message}</p>}
          </div>
        ))}
      </div>
      {reset !== undefined && (
        <details>
          <summary>Its reset, which is sent first</summary>
          <pre>{reset}</pre>
        </details>
      )}
      {around.length > 0 && (
        <details>
          <summary>The statements around this query (a sketch: the staging table’s name and the commit differ)</summary>
          <pre>{around.join(';\n\n')}</pre>
        </details>
      )}
    </Panel>
  );
}
