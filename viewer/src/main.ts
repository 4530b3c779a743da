import { element } from "./dom";
import type { Page } from "./model/page";
import { useLabels } from "./model/words";
import { diffView } from "./views/diff";
import { commandText } from "./views/processes";
import { reportView } from "./views/report";

document.getElementById("incomplete")?.remove();
try {
  const page = JSON.parse(document.getElementById("data")?.textContent ?? "") as Page;
  useLabels(page.labels);
  const isDiff = page.kind === "diff";
  document.title = `gpumemtrace: ${isDiff ? "two runs" : commandText(page.run.summary)}`;
  document.body.append(element("main", {}, ...(isDiff ? diffView(page) : reportView(page))));
} catch (error) {
  const advice = "This page's data cannot be read. Write it again with gpumemtrace. ";
  document.body.append(element("main", {}, element("p", { role: "alert" }, advice, String(error))));
}
