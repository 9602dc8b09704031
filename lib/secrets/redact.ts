import { quoteString } from '../sql/quote.ts';

const MASK = '[secret]';
/** A part of a secret that is shorter than this would hide ordinary text. */
const SHORTEST_PART = 8;
/** Output with no line end is not held back for ever. Secrets are at most 64 KiB. */
const LONGEST_LINE = 1 << 20;

export type Redact = (text: string) => string;

/** In base64 a secret has three spellings, by how many bytes precede it. Their ends also depend on its neighbours. */
function base64Forms(secret: string): string[] {
  const bytes = Buffer.from(secret);
  return [0, 1, 2].flatMap((lead) => {
    const padded = Buffer.concat([Buffer.alloc(lead), bytes]);
    const own = (text: string): string => text.slice(Math.ceil((lead * 4) / 3), Math.floor((padded.length * 4) / 3));
    return [own(padded.toString('base64')), own(padded.toString('base64url'))];
  });
}

/** A key file's fields and a connection string's password are used, and so printed, by themselves. */
function partsOf(secret: string): string[] {
  const quoted = Array.from(secret.matchAll(/:\s*"((?:[^"\\]|\\.)*)"/g), (match) => match[1]!.split('\\n')).flat();
  const password = /^\w[\w+.-]*:\/\/[^:/@]*:([^@]+)@/.exec(secret)?.[1] ?? '';
  return [...secret.split('\n'), ...quoted, password].map((part) => part.trim());
}

function escapedForms(whole: string): string[] {
  const inForm = new URLSearchParams({ _: whole }).toString().slice(2);
  const quoted = [JSON.stringify(whole), quoteString(whole)].map((text) => text.slice(1, -1));
  return [whole, ...quoted, encodeURIComponent(whole), inForm];
}

/** For text that would be kept as it is. A key file's parts don't count: one of them is the project's name. */
export function holdsSecret(text: string, secrets: string[]): boolean {
  const wholes = secrets.map((secret) => secret.trim()).filter(({ length }) => length >= SHORTEST_PART);
  return wholes.flatMap(escapedForms).some((form) => text.includes(form));
}

function formsOf(secret: string): string[] {
  const whole = secret.trim();
  const derived = [...partsOf(whole), ...base64Forms(whole), Buffer.from(whole).toString('hex')];
  return [...escapedForms(whole).filter(Boolean), ...derived.filter(({ length }) => length >= SHORTEST_PART)];
}

/** Hides secrets as they are, and as URLs, JSON, SQL, base64 and hex spell them. */
export function redactorOf(secrets: string[]): Redact {
  const forms = [...new Set(secrets.flatMap(formsOf))];
  return (text) => {
    // All are found before any is hidden, since two may overlap.
    const spans: [number, number][] = [];
    for (const form of forms) {
      for (let at = text.indexOf(form); at !== -1; at = text.indexOf(form, at + 1)) spans.push([at, at + form.length]);
    }
    let shown = '';
    let hiddenTo = 0;
    for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
      if (start >= hiddenTo) shown += text.slice(hiddenTo, start) + MASK;
      hiddenTo = Math.max(hiddenTo, end);
    }
    return shown + text.slice(hiddenTo);
  };
}

export interface LineWriter {
  write: (text: string) => void;
  end: () => void;
}

/** Passes on whole lines only, so that a secret that was written in two pieces is still seen. */
export function redactedLines(redact: Redact, onLine: (line: string) => void): LineWriter {
  let open = '';
  let isCut = false;
  const pass = (text: string): void => {
    for (const line of redact(text).split(/\r?\n/)) if (line.trim() !== '') onLine(line);
  };
  return {
    write(text) {
      const end = text.lastIndexOf('\n');
      if (end !== -1) {
        pass(isCut ? text.slice(text.indexOf('\n'), end) : open + text.slice(0, end));
        [open, isCut] = ['', false];
      }
      if (!isCut) open += text.slice(end + 1);
      if (open.length <= LONGEST_LINE) return;
      onLine(`(a line of more than ${LONGEST_LINE} characters was left out)`);
      [open, isCut] = ['', true];
    },
    end() {
      pass(open);
      open = '';
    },
  };
}
