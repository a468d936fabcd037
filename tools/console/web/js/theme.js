// The theme is the system's until the user picks one.
const root = document.documentElement;
const systemDark = matchMedia('(prefers-color-scheme: dark)');

function apply() {
  root.dataset.theme = sessionStorage.theme ?? (systemDark.matches ? 'dark' : 'light');
}

export function switchTheme() {
  sessionStorage.theme = root.dataset.theme === 'dark' ? 'light' : 'dark';
  apply();
}

systemDark.addEventListener('change', apply);
apply();
