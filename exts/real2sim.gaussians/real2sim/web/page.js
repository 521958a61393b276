// Run once in each tab, for what viser has no setting.
document.title = "Real2Sim";
const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="#ff8a28">
  <ellipse cx="13" cy="13" rx="13" ry="7" transform="rotate(-35 13 13)" opacity=".6"/>
  <ellipse cx="19" cy="20" rx="12" ry="8" transform="rotate(20 19 20)"/></svg>`;
document.querySelector("link[rel=icon]").href = `data:image/svg+xml,${encodeURIComponent(icon)}`;

// A widget that kept the focus would take the keys, such as the space bar, which plays.
document.onclick = (event) => {
  const byMouse = event.detail > 0;
  if (byMouse && event.target.closest?.("button, [role=option], [type=checkbox]")) {
    if (!document.activeElement.closest("[role=dialog]")) document.activeElement.blur();
  }
};
document.documentElement.onkeydown = (event) => {
  if (event.key === "Enter" && event.target.matches("input:not([aria-haspopup])")) event.target.blur();
  // Further up, viser would take the S of Ctrl-S as a step backward.
  if (event.ctrlKey || event.metaKey) event.stopPropagation();
};

// A slider that is let go ends its undo step, once viser has sent its last value or typing has paused.
let group, release;
const letGo = (after) => () => {
  const button = group?.querySelector(".mantine-Button-root");
  if (button) release = setTimeout(() => button.click(), after);
};
const takeHold = (event) => {
  group = event.target.closest?.("div:has(> div > .sliders)");
  if (group) clearTimeout(release);
};
addEventListener("pointerdown", takeHold, true);
addEventListener("keydown", takeHold, true);
addEventListener("pointerup", letGo(150), true);
addEventListener("pointercancel", letGo(150), true);
addEventListener("keyup", letGo(500), true);

// A street is long, and sharp only near the recorded path: turn slowly, and scroll on past the pivot.
Object.assign(window.__viserMutable.cameraControl, {
  azimuthRotateSpeed: 0.35,
  polarRotateSpeed: 0.35,
  dollyToCursor: true,
  infinityDolly: true,
});
