"use strict";

// What every page needs: elements, numbers, the theme and the tabs. Text from the data only ever becomes text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const count = (value) => value.toLocaleString("en-US");
const signed = (value) => (value > 0 ? "+" : "") + count(value);
const tone = (change) => (change < 0 ? "good" : change > 0 ? "bad" : "muted");
const percentOf = ({ base, diff }) => (base === diff ? 0 : ((diff - base) * 100) / base);

function spellPercent(percent) {
  if (!Number.isFinite(percent)) return "new";
  const digits = Math.abs(percent) >= 1 ? percent.toFixed(1) : percent.toPrecision(2);
  return `${percent > 0 ? "+" : ""}${digits}%`;
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function listenToTabs() {
  const [tabs, panels] = ["tab", "tabpanel"].map((role) => [...document.querySelectorAll(`[role="${role}"]`)]);
  const select = (chosen) =>
    tabs.forEach((tab, index) => {
      tab.setAttribute("aria-selected", tab === chosen);
      panels[index].hidden = tab !== chosen;
    });
  tabs.forEach((tab) => tab.addEventListener("click", () => select(tab)));
}

byId("theme").addEventListener("click", switchTheme);
listenToTabs();
