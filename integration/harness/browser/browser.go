// Package browser drives a headless Chromium, which can reach only loopback, through its DevTools pipe.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A Tab is the one page of a browser that lasts as long as its test. A script's error, or a breach of the page's policy, fails that.
type Tab struct {
	t        testing.TB
	process  *daemon.Process
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
}

type params map[string]any

// New starts a browser with a desktop's window.
func New(t testing.TB) *Tab {
	t.Helper()
	tab := &Tab{t: t}
	// Not t.TempDir: the browser's children may write there after it has exited.
	profile, err := daemon.TempDir("chromium")
	tab.must(err)
	t.Cleanup(profile.Remove)
	theirCommands, commands, err := os.Pipe()
	tab.must(err)
	defer theirCommands.Close()
	replies, theirReplies, err := os.Pipe()
	tab.must(err)
	defer theirReplies.Close()
	tab.commands, tab.replies, tab.reader = commands, replies, bufio.NewReader(replies)

	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--user-data-dir="+profile.Path,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE "+daemon.Loopback, "--remote-debugging-pipe", "--no-startup-window")
	if cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}; os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	if tab.process, err = daemon.Start(cmd, filepath.Join(profile.Path, "log"), syscall.SIGKILL); err != nil {
		t.Fatalf("running chromium, of the package of that name: %v", err)
	}
	t.Cleanup(func() {
		tab.process.Shutdown(syscall.SIGTERM)
		_, _ = commands.Close(), replies.Close()
	})

	target := call[struct{ TargetID string }](tab, "Target.createTarget", params{"url": "about:blank"}).TargetID
	tab.session = call[struct{ SessionID string }](tab, "Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	call[struct{}](tab, "Runtime.enable", nil)
	call[struct{}](tab, "Log.enable", nil)
	tab.Resize(1280, 800)
	return tab
}

// Open goes to an address.
func (tab *Tab) Open(url string) { call[struct{}](tab, "Page.navigate", params{"url": url}) }

// Resize sets the size of the window, in CSS pixels.
func (tab *Tab) Resize(width, height int) {
	size := params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}
	call[struct{}](tab, "Emulation.setDeviceMetricsOverride", size)
}

// Eval returns the value of a script's expression, as text.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	answer := call[struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}](tab, "Runtime.evaluate", params{"expression": "String(" + expression + ")"})
	if answer.ExceptionDetails != nil {
		tab.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// Text returns what a reader sees of the elements that match a selector, with one space between its pieces.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	text := tab.Eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join(' ')`, selector))
	return strings.Join(strings.Fields(text), " ")
}

// Photograph saves the window as name.png in the folder LOCKSTEP_TEST_SCREENSHOTS, if that is set.
func (tab *Tab) Photograph(name string) {
	if folder := os.Getenv("LOCKSTEP_TEST_SCREENSHOTS"); folder != "" {
		picture := call[struct{ Data []byte }](tab, "Page.captureScreenshot", nil).Data
		tab.must(os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}
}

// call sends a command and waits for its answer, and reports the page's complaints that come before it.
func call[T any](tab *Tab, method string, arguments params) (result T) {
	tab.t.Helper()
	tab.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{tab.lastID, tab.session, method, arguments})
	tab.must(err)
	_, err = tab.commands.Write(append(command, 0))
	tab.must(err)
	tab.must(tab.replies.SetReadDeadline(time.Now().Add(daemon.Patience)))
	for {
		text, err := tab.reader.ReadBytes(0)
		if err != nil {
			tab.t.Fatalf("chromium has not answered %s: %v; its log ends:\n%s", method, err, tab.process.LogTail())
		}
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Entry struct{ Source string } }
		}
		tab.must(json.Unmarshal(text[:len(text)-1], &message))
		// The network's complaints do not count, since requests fail whenever a test stops the server.
		switch {
		case message.Method == "Log.entryAdded" && message.Params.Entry.Source != "network", message.Method == "Runtime.exceptionThrown":
			tab.t.Fatalf("the console has: %s", text[:len(text)-1])
		case message.Error != nil:
			tab.t.Fatalf("%s: %s", method, message.Error)
		case message.ID == tab.lastID:
			tab.must(json.Unmarshal(message.Result, &result))
			return result
		}
	}
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}
