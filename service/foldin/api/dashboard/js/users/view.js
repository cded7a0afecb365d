// The Users view: find a user, or show the one that the address names.

import { bound, href, parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { searchBox } from "../forms.js";
import { pages } from "../loading.js";
import { card, header, link, placeholder, table } from "../widgets.js";
import { userPage } from "./user.js";

const PAGE = 20;

export function usersView() {
  if (parameters().user) return userPage(parameters().user);
  const row = (user) => [
    h("a.name", { href: href("users", { user: user.user_id }) }, user.user_id),
    count(user.ratings),
    count(user.events),
  ];
  function draw({ items }) {
    if (items.length) return table(["User", "Ratings", "Events"], items.map(row), ["Ratings", "Events"]);
    if (prefix.value) return placeholder("No user's id starts like that.");
    return placeholder("A user exists once they have feedback. ", link(href("data"), "Import a file"), " of it.");
  }
  const list = pages(PAGE, (page) => get("admin/users", { q: prefix.value.trim(), ...page }), draw);
  const label = "Start of a user id";
  const prefix = bound("q", searchBox({ "aria-label": label, placeholder: label }, list.restart));
  return [
    header("Users", { lead: "See what someone did, correct it, or erase them." }),
    card("All users", prefix, list),
  ];
}
