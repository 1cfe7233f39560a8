import { absent, call } from "../../api/client.js";
import { gather } from "../../api/pages.js";
import { administers } from "../../app/roles.js";
import { moment } from "../../format/time.js";
import { linkButton } from "../../ui/button.js";
import { h } from "../../ui/element.js";
import { badge } from "../../ui/notice.js";
import { codeBlock, empty, panel } from "../../ui/page.js";
import { budgetsHeader } from "./header.js";

/** @param {Visit} visit */
export async function render(visit) {
  const { viewer, query, signal } = visit;
  const [header, shown, { items: versions }] = await Promise.all([
    budgetsHeader(visit),
    call(
      "PolicyService/GetPolicy",
      { version: query.get("version") ?? undefined },
      { signal },
    ).catch(absent),
    gather(async (pageToken) => {
      const page = await call(
        "PolicyService/ListPolicyVersions",
        { pageToken, pageSize: 1000 },
        { signal },
      );
      return [page.versions, page.nextPageToken];
    }, Infinity),
  ]);
  if (!shown) {
    return [
      header,
      h(
        "div",
        { class: "sheet" },
        versions.length > 0
          ? empty("No such version")
          : empty("No policy yet", "Without one, every spend is denied."),
      ),
    ];
  }
  const inForce = shown.version === versions.at(-1)?.version;
  const beside = inForce
    ? badge("good", "In force")
    : administers(viewer) &&
      linkButton("Start from this version", `/budgets/edit?version=${shown.version}`);
  return [
    header,
    h(
      "div",
      { class: "columns" },
      panel(
        [`Version ${shown.version}`, beside],
        h("div", { class: "whole-file" }, codeBlock(shown.source?.replaceAll("\r\n", "\n"))),
      ),
      panel(
        "History",
        h(
          "ol",
          { class: "timeline" },
          versions
            .toReversed()
            .map(({ version, author, confirmer, createTime }) =>
              h(
                "li",
                { class: version === shown.version ? "info" : "plain" },
                h("a", { href: `/budgets/policy?version=${version}` }, `Version ${version}`),
                h(
                  "small",
                  {},
                  moment(createTime),
                  ` · ${author}`,
                  confirmer && `, confirmed by ${confirmer}`,
                ),
              ),
            ),
        ),
      ),
    ),
  ];
}
