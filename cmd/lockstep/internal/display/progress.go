package display

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lockstep/lockstep/etl"
)

const (
	barInterval  = 200 * time.Millisecond
	lineInterval = 5 * time.Second
	// rateWindow is how far back the rate looks.
	rateWindow = 10 * time.Second
	barWidth   = 20
	eraseLine  = "\r\x1b[K"
)

// Progress shows how far a run with an end has come: on a terminal as a bar
// that stays below the log, and elsewhere as a line every few seconds.
type Progress struct {
	out io.Writer
	// width gives the terminal's columns, or 0 if out is none.
	width func() int

	mu  sync.Mutex
	bar string
}

func NewProgress(out io.Writer, width func() int) *Progress {
	return &Progress{out: out, width: width}
}

// Above returns a writer of whole lines to log, which may share the bar's terminal.
func (p *Progress) Above(log io.Writer) io.Writer { return above{p, log} }

type above struct {
	*Progress
	log io.Writer
}

func (a above) Write(line []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bar != "" {
		fmt.Fprint(a.out, eraseLine)
		defer fmt.Fprint(a.out, a.bar)
	}
	return a.log.Write(line)
}

func (p *Progress) draw(bar string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bar != "" || p.bar != "" {
		fmt.Fprint(p.out, eraseLine+bar)
	}
	p.bar = bar
}

// Follow shows the snapshots until stop, which leaves a summary.
func (p *Progress) Follow(snapshot func() etl.Snapshot) (stop func()) {
	began, interval := time.Now(), lineInterval
	if p.width() > 0 {
		interval = barInterval
	}
	stopped := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		m := meter{marks: []mark{{at: began}}}
		for ticks := time.Tick(interval); ; {
			select {
			case <-stopped:
				return
			case now := <-ticks:
				p.show(m.read(snapshot(), now))
			}
		}
	})
	return func() {
		close(stopped)
		following.Wait()
		p.draw("")
		if last := snapshot(); len(last.Partitions) > 0 || last.Counts.Total() > 0 {
			fmt.Fprintf(p.out, "%s applied, %s skipped and %s rejected in %s.\n", humanize.Comma(last.Counts.Applied),
				humanize.Comma(last.Counts.Skipped), humanize.Comma(last.Counts.Rejected), time.Since(began).Round(100*time.Millisecond))
		}
	}
}

func (p *Progress) show(share float64, words string) {
	width := p.width()
	if width == 0 {
		fmt.Fprintln(p.out, words)
		return
	}
	filled := int(share * barWidth)
	bar := "[" + strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled) + "] " + words
	if len(bar) >= width {
		// A line that wraps could not be erased.
		bar = words[:min(len(words), width-1)]
	}
	p.draw(bar)
}

// A meter turns snapshots into a rate and a time left.
type meter struct{ marks []mark }

type mark struct {
	at   time.Time
	done int64
}

func (m *meter) read(snapshot etl.Snapshot, now time.Time) (share float64, words string) {
	done := snapshot.Counts.Total()
	var left, held int64
	known := snapshot.Running && len(snapshot.Partitions) > 0
	for _, partition := range snapshot.Partitions {
		if partition.Hold != nil {
			held++
		} else if partition.Offset < 0 {
			known = false
		}
		if partition.Offset >= 0 {
			left += max(0, partition.Until-partition.Offset)
		}
	}
	if !known && done == 0 {
		m.marks = []mark{{at: now}}
		return 0, "starting"
	}
	for len(m.marks) > 1 && now.Sub(m.marks[1].at) >= rateWindow {
		m.marks = m.marks[1:]
	}
	rate := float64(done-m.marks[0].done) / now.Sub(m.marks[0].at).Seconds()
	m.marks = append(m.marks, mark{now, done})

	share = 1 - float64(left)/float64(max(1, done+left))
	words = fmt.Sprintf("%d%%  %s of %s  %s/s", int(100*share), humanize.Comma(done), humanize.Comma(done+left), humanize.Comma(int64(rate)))
	if rate > 0 {
		words += fmt.Sprintf("  %s left", time.Duration(min(float64(left)/rate, 1e9))*time.Second)
	}
	if held > 0 {
		words += fmt.Sprintf("  %d held", held)
	}
	return share, words
}
