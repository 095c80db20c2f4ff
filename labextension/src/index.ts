/** Makes an editor of each `%%flow` and `%%evaluate` cell, and lets the cards' buttons edit the notebook. */

import { Compartment, EditorState, Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { CodeEditor } from "@jupyterlab/codeeditor";
import { CodeMirrorEditor, IEditorExtensionRegistry, IEditorLanguageRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import { Debouncer } from "@lumino/polling";

import { keepFocus, obey, reportPage } from "./cards";
import { checkAgain, checking, Report } from "./checking";
import { ask, dataOf, unasked } from "./kernel";
import { flowLanguage, isFlow } from "./language";

const LANGUAGES = [
  ["sql", "text/x-sql"],
  ["code", "text/x-python"],
] as const;

const plugin: JupyterFrontEndPlugin<void> = {
  id: "urirepair-magic:editor",
  description: "Colouring, live problems and hovers in %%flow cells.",
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry, IEditorLanguageRegistry],
  activate,
};

export default plugin;

async function activate(
  _app: unknown,
  notebooks: INotebookTracker,
  extensions: IEditorExtensionRegistry,
  languages: IEditorLanguageRegistry,
): Promise<void> {
  const loaded = Promise.all(LANGUAGES.map(([, mime]) => languages.getLanguage(mime)));

  const editorFor = (model: CodeEditor.IModel) => {
    const check = async (source: string) => {
      const panel = notebooks.find(({ content }) => content.widgets.some((cell) => cell.model === model));
      return panel ? ask<Report>(panel.sessionContext, { check: source }) : null;
    };
    const fields = new Map(LANGUAGES.map(([field, mime]) => [field, languages.findByMIME(mime)?.support?.language]));
    return [flowLanguage(fields), checking(check)];
  };

  extensions.addExtension({
    name: plugin.id,
    factory: ({ model }) => {
      if (!("executionCount" in model)) return null;
      return {
        instance: () => whileFlow(model.sharedModel.getSource(), () => editorFor(model)),
        reconfigure: () => null,
      };
    },
  });
  notebooks.forEach(watch);
  notebooks.widgetAdded.connect((_, panel) => {
    watch(panel);
  });
  await loaded;
}

/** Turns an extension on and off as a code cell comes to start with one of those, and ceases to. */
function whileFlow(source: string, extension: () => Extension): Extension {
  const compartment = new Compartment();
  let isOn = isFlow(source);
  const toggle = EditorState.transactionExtender.of(({ docChanged, newDoc }) => {
    if (!docChanged || isFlow(newDoc.toString()) === isOn) return null;
    isOn = !isOn;
    return { effects: compartment.reconfigure(isOn ? extension() : []) };
  });
  return [compartment.of(isOn ? extension() : []), toggle];
}

function watch(panel: NotebookPanel): void {
  const session = panel.sessionContext;
  const reports = new Debouncer(() => reportPage(panel), 200);
  const checks = new Debouncer(() => {
    for (const view of viewsOf(panel)) view.dispatch({ effects: checkAgain.of(null) });
    void reports.invoke();
  }, 100);

  session.iopubMessage.connect((_, message) => {
    if (dataOf(message)) obey(panel, message);
    if (message.header.msg_type !== "status") return;
    // After a cell, a new kernel or a new connection, the kernel may know more. Our own questions change nothing.
    const isNews = ["execute_request", "kernel_info_request"].includes(message.parent_header.msg_type ?? "");
    if (isNews) void checks.invoke();
    if (unasked.delete(session)) void reports.invoke();
  }, panel);
  session.kernelChanged.connect(() => {
    panel.toggleClass("flow-no-kernel", !session.session?.kernel);
    void checks.invoke();
  }, panel);
  panel.model?.contentChanged.connect(() => void reports.invoke(), panel);
  panel.node.addEventListener("click", keepFocus);
}

function viewsOf(panel: NotebookPanel): EditorView[] {
  return panel.content.widgets.flatMap(({ editor }) => (editor instanceof CodeMirrorEditor ? [editor.editor] : []));
}
