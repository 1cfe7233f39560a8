import { absent, call } from "../../api/client.js";
import { administers, audits } from "../../app/roles.js";
import { moment } from "../../format/time.js";
import { button, linkButton } from "../../ui/button.js";
import { change } from "../../ui/dialog.js";
import { h } from "../../ui/element.js";
import { notice } from "../../ui/notice.js";
import { bullets, pageHeader, tabs } from "../../ui/page.js";
import { diffBlock } from "./rehearsal.js";

/** @param {Visit} visit */
export async function budgetsHeader({ viewer, signal }) {
  const proposal =
    audits(viewer) &&
    (await call("PolicyService/GetPolicy", { proposed: true }, { signal }).catch(absent));
  return [
    pageHeader(
      "Budgets",
      "Caps that no spend can pass, and rules for when a person decides.",
      administers(viewer) && linkButton("Edit budgets", "/budgets/edit", "primary"),
    ),
    proposal &&
      notice(
        "warn",
        h("strong", {}, "A change waits for a second person"),
        h(
          "p",
          {},
          `Proposed by ${proposal.author}, `,
          moment(proposal.createTime),
          ". It is not in force.",
        ),
        bullets(proposal.loosens ?? []),
        administers(viewer) &&
          proposal.author !== viewer.member?.email &&
          button("Review proposal", () => confirmProposal(proposal)),
      ),
    tabs("Budgets", { "/budgets": "Usage", "/budgets/policy": "Policy" }),
  ];
}

/** @param {Api<"PolicyVersion">} proposal */
async function confirmProposal({ source, version, author }) {
  const { diff } = await call("RehearsalService/CheckPolicy", { source });
  await change({
    title: "Confirm this change?",
    text: `${author} proposed it. It takes effect as soon as you confirm.`,
    fields: diffBlock(diff),
    submit: "Confirm",
    action: () => call("PolicyService/ConfirmPolicy", { version }),
    done: "The change is in force.",
  });
}
