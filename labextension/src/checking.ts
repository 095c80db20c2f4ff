/** Underlines, quick fixes and hovers, as the kernel's check gives them. */

import { closeLintPanel, Diagnostic, linter, nextDiagnostic, openLintPanel } from "@codemirror/lint";
import { Extension, StateEffect, Text } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap } from "@codemirror/view";

interface Span {
  from: number;
  to: number;
}

interface Problem extends Span {
  severity: "error" | "warning";
  message: string;
  fix: { label: string; changes: (Span & { insert: string })[] } | null;
}

export interface Report {
  problems: Problem[];
  hovers: (Span & { title: string; lines: string[] })[];
}

/** Dispatch it when the kernel may know more than it did. */
export const checkAgain = StateEffect.define();

export function checking(check: (source: string) => Promise<Report | null>): Extension {
  let last: { doc: Text; report: Report | null } | undefined;
  // Positions hold only for the text that was checked.
  const reportFor = (view: EditorView) => (last?.doc === view.state.doc ? last.report : null);

  const fix = (view: EditorView, problem: Problem | undefined) => {
    if (!problem?.fix || !reportFor(view)?.problems.includes(problem)) return false;
    view.dispatch({ changes: problem.fix.changes });
    view.focus();
    return true;
  };

  const fixAtCursor = (view: EditorView) => {
    const line = view.state.doc.lineAt(view.state.selection.main.head);
    const fixable = reportFor(view)?.problems.filter((problem) => problem.fix) ?? [];
    return fix(view, fixable.find(({ from, to }) => from <= line.to && to >= line.from) ?? fixable[0]);
  };

  const underline = async (view: EditorView): Promise<Diagnostic[]> => {
    const doc = view.state.doc;
    const report = await check(doc.toString());
    if (doc === view.state.doc) last = { doc, report };
    return (report?.problems ?? []).map((problem) => ({
      ...problem,
      renderMessage: () => element("flow-problem", problem.message),
      actions: problem.fix ? [{ name: problem.fix.label, apply: () => fix(view, problem) }] : [],
    }));
  };

  const describe = (view: EditorView, position: number) => {
    const hover = reportFor(view)?.hovers.find(({ from, to }) => from <= position && position <= to);
    if (!hover) return null;
    const lines = hover.lines.map((line) => element("", line));
    const dom = element("flow-hover", element("flow-title", hover.title), ...lines);
    return { pos: hover.from, end: hover.to, create: () => ({ dom }) };
  };

  return [
    linter(underline, {
      delay: 300,
      needsRefresh: (update) => update.transactions.some(({ effects }) => effects.some((one) => one.is(checkAgain))),
    }),
    hoverTooltip(describe),
    keymap.of([
      { key: "Mod-.", run: fixAtCursor },
      { key: "Mod-Shift-m", run: toggleList },
      { key: "F8", run: nextDiagnostic },
    ]),
  ];
}

/** JupyterLab keeps the focus in the editor and takes Escape for itself, so one key opens and closes the list. */
function toggleList(view: EditorView): boolean {
  if (!closeLintPanel(view)) openLintPanel(view);
  view.focus();
  return true;
}

function element(className: string, ...content: (string | Node)[]): HTMLElement {
  const made = Object.assign(document.createElement("div"), { className });
  made.append(...content);
  return made;
}
