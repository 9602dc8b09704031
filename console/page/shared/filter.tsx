import type { JSX } from 'preact';

interface Filter {
  text: string;
  onlyUnfinished: boolean;
}

export const NO_FILTER: Filter = { text: '', onlyUnfinished: false };

export function FilterBar({ filter, onChange }: { filter: Filter; onChange: (filter: Filter) => void }): JSX.Element {
  return (
    <>
      <input
        type="search"
        placeholder="Find a job  ( / )"
        aria-label="Find a job"
        value={filter.text}
        onInput={(event) => onChange({ ...filter, text: event.currentTarget.value })}
      />
      <label class="check">
        <input
          type="checkbox"
          checked={filter.onlyUnfinished}
          onChange={(event) => onChange({ ...filter, onlyUnfinished: event.currentTarget.checked })}
        />
        Only unfinished
      </label>
    </>
  );
}

export const matches = (name: string, filter: string): boolean =>
  name.toLowerCase().includes(filter.trim().toLowerCase());
