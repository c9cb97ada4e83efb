// Runs once in each tab.
if (!window.compcateShell) {
  window.compcateShell = true;

  // A click on the menu changes the path, and then the settings. Back should undo both at once.
  let gestured = false;
  for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (gestured = true), true);
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    if (gestured) push(...entry);
    else history.replaceState(...entry);
    gestured = false;
  };

  // A download's file arrives behind a hidden button, with the run that the click started.
  const saved = new Set();
  new MutationObserver(() => {
    for (const button of document.querySelectorAll('[class*="st-key-parcel-"] button')) {
      const parcel = button.closest('[class*="st-key-parcel-"]').className.match(/st-key-parcel-\S+/)[0];
      if (saved.has(parcel) || button.disabled) continue;
      saved.add(parcel);
      button.click();
    }
  }).observe(document.body, { childList: true, subtree: true, attributes: true, attributeFilter: ["class"] });
}

export default () => void window.dispatchEvent(new Event("vis-loaded"));
