export const story = () => null;
