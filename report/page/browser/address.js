// What is in view lives in the address, so that a link, a reload and Back keep it.

const address = {
  // Times are nanoseconds since the run's start. `row` and `at` are the place that was picked. If that stands
  // for a stretch of time and not for a call, `stretch` is its number.
  defaults: {
    from: report.timeline.from,
    until: report.timeline.until,
    ranks: '',
    sort: 'rank',
    height: 1,
    messages: 1,
    path: 1,
    row: -1,
    at: -1,
    stretch: -1,
    compare: -1,
    measure: 'bytes',
  },
  listeners: [],
  links: 0,

  // Whatever is missing or makes no sense gets its default.
  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const view = {...this.defaults};
    for (const [key, usual] of Object.entries(this.defaults)) {
      const value = typeof usual === 'number' ? parseFloat(given.get(key)) : given.get(key);
      if (typeof usual === 'number' ? Number.isFinite(value) : value !== null) view[key] = value;
    }
    view.from = Math.max(Math.round(view.from), this.defaults.from);
    view.until = Math.min(Math.round(view.until), this.defaults.until);
    view.at = Math.round(view.at);
    return view.from < view.until ? view : {...view, from: this.defaults.from, until: this.defaults.until};
  },

  of(changes) {
    const view = {...this.read(), ...('at' in changes && {stretch: -1}), ...changes};
    const unusual = Object.entries(view).filter(([key, value]) => value !== this.defaults[key]);
    return `#${new URLSearchParams(unusual)}`.replaceAll('%2C', ',');
  },

  go(changes) {
    if (this.of(changes) !== this.of({})) history.pushState(null, '', this.of(changes));
    this.tell();
  },

  tell() {
    for (const listener of this.listeners) listener(this.read());
  },

  // A link of the report is the worst instance of something.
  viewOf: ([from, until, at, row, ranks, stretch]) => ({from, until, at, row, ranks, stretch}),

  // Back returns the focus to `origin`, an element with an id.
  follow(view, origin) {
    history.replaceState({focus: origin.id}, '');
    this.go(view);
    document.getElementById('timeline').scrollIntoView();
    document.querySelector('#timeline canvas').focus({preventScroll: true});
  },

  // Makes links of <a> elements. `viewOf(datum)` says where each leads.
  link(anchors, viewOf) {
    anchors.attr('id', () => `link-${++this.links}`)
        .attr('href', datum => this.of({...this.defaults, ...viewOf(datum)}))
        .on('click', datum => {
          d3.event.stopPropagation();
          if (d3.event.ctrlKey || d3.event.metaKey || d3.event.shiftKey) return;
          d3.event.preventDefault();
          this.follow(viewOf(datum), d3.event.currentTarget);
        });
  },
};

addEventListener('popstate', ({state}) => {
  address.tell();
  document.getElementById(state?.focus)?.focus();
});
