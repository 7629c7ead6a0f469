/** Asks one question at a time. Of those that come up meanwhile, only the last is asked. */
export class LatestOnly {
  private next: (() => Promise<void>) | undefined;
  private isBusy = false;

  run(work: () => Promise<void>): void {
    this.next = work;
    if (!this.isBusy) {
      [this.next, this.isBusy] = [undefined, true];
      void work().finally(() => {
        this.isBusy = false;
        return this.next && this.run(this.next);
      });
    }
  }
}
