// Notices that a run's page and a job's page share: the run is not open yet, or another process has it.
import type { JSX } from 'preact';
import type { UnopenedRun } from '../../api/views.ts';
import { ActButton, AskButton } from './actions.tsx';
import { Age } from './components.tsx';
import { RunAgainDialog } from './dialogs.tsx';

export function Unopened({ pipeline, run, due, pausedBy }: UnopenedRun): JSX.Element {
  const isEarly = due > Date.now();
  return (
    <div class="heading">
      <div>
        <h1>
          {pipeline} <span class="run-id">{run}</span>{' '}
          {isEarly ? 'is not due yet' : 'has not been run, or is no longer kept'}
        </h1>
        <p class="muted">
          Due <Age at={due} />
          {pausedBy && ` · the pipeline was paused by ${pausedBy}`}
        </p>
      </div>
      <AskButton primary={!isEarly} dialog={<RunAgainDialog pipeline={pipeline} run={run} />}>
        Run it
      </AskButton>
    </div>
  );
}

export function RunElsewhere({ pipeline }: { pipeline: string }): JSX.Element {
  return (
    <div class="banner running">
      <span>Another noroshi process started this. If that one was stopped, the console can take over.</span>
      <ActButton action={{ kind: 'continue', pipeline }}>Go on here</ActButton>
    </div>
  );
}
