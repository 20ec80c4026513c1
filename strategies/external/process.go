package external

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/procgroup"
	"github.com/handoff/handoff/internal/tail"
	"github.com/handoff/handoff/internal/token"
)

// startTime bounds each of a plugin's start and its Open.
var startTime = 20 * time.Second

// A process is a running plugin.
type process struct {
	cmd            *exec.Cmd
	client         *plugin.Client
	stderr         tail.Buffer
	calls, objects *os.File
}

func startProcess(command []string) (*process, error) {
	endpoint, err := localsock.Endpoint(token.New())
	if err != nil {
		return nil, err
	}
	arrivals := map[byte]chan *os.File{forCalls: make(chan *os.File, 1), forObjects: make(chan *os.File, 1)}
	server, err := localsock.Serve(endpoint, nil, func(ctx context.Context, conn *os.File, denied error) {
		select {
		case arrivals[purposeOf(ctx, conn, denied)] <- conn:
		default:
			_ = conn.Close()
		}
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = server.Close()
		for _, unused := range arrivals {
			close(unused)
			_ = (<-unused).Close()
		}
	}()

	p := &process{cmd: exec.Command(command[0], command[1:]...)}
	p.cmd.Env, p.cmd.SysProcAttr = append(os.Environ(), envVariable+"="+endpoint), procgroup.Own()
	stderr := io.MultiWriter(&p.stderr, os.Stderr)
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: pluginSet, AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd: p.cmd, SkipHostEnv: true, StartTimeout: startTime,
		Logger: hclog.NewNullLogger(), Stderr: stderr, SyncStderr: stderr,
	})
	if _, err = p.client.Client(); err == nil {
		err = p.await(arrivals)
	}
	if err != nil {
		p.stop(0)
		return nil, p.diagnose(err)
	}
	return p, nil
}

// purposeOf returns 0 for a connection that has none.
func purposeOf(ctx context.Context, conn *os.File, denied error) byte {
	var purpose [1]byte
	if denied == nil {
		defer localsock.Interrupt(ctx, conn)()
		_, _ = conn.Read(purpose[:])
	}
	return purpose[0]
}

func (p *process) await(arrivals map[byte]chan *os.File) error {
	for late := time.After(startTime); p.calls == nil || p.objects == nil; {
		select {
		case p.calls = <-arrivals[forCalls]:
		case p.objects = <-arrivals[forObjects]:
		case <-late:
			return errors.New("timeout while waiting for it to connect")
		}
	}
	return nil
}

// diagnose replaces go-plugin's page of guesses with the likely cause.
func (p *process) diagnose(err error) error {
	const advice = "its main function must call external.Serve"
	first, _, _ := strings.Cut(err.Error(), "\n")
	said, wrongLine := strings.CutPrefix(first, "Unrecognized remote plugin message: ")
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist) && p.cmd.Process == nil:
		return fmt.Errorf("%w; build it, or correct the command (a path is relative to the configuration file)", err)
	case p.cmd.Process == nil:
		return fault.OS("run it", err)
	case strings.HasPrefix(first, "timeout"):
		err = fmt.Errorf("it said nothing for %v; %s", startTime, advice)
	case wrongLine && said != "":
		err = fmt.Errorf("it printed %.80q, so it is not a strategy plugin; %s, and print nothing before", said, advice)
	case wrongLine, strings.HasPrefix(first, "plugin exited"):
		err = fmt.Errorf("it ended at once; %s", advice)
	}
	if text := strings.TrimSpace(p.stderr.String()); text != "" {
		return fmt.Errorf("%w; its stderr: %s", err, fault.Printable(text))
	}
	return err
}

// stop hangs up, which tells the plugin to clean up and exit. It kills one that
// is still there after patience.
func (p *process) stop(patience time.Duration) {
	_, _ = p.calls.Close(), p.objects.Close()
	if p.cmd.Process == nil {
		return
	}
	for giveUp := time.Now().Add(patience); !p.client.Exited() && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond) // go-plugin offers nothing to wait on
	}
	procgroup.Kill(p.cmd.Process)
	tidied := make(chan struct{})
	go func() {
		defer close(tidied)
		p.client.Kill()
	}()
	select {
	case <-tidied:
	case <-time.After(exitTime): // something that the plugin started has its stdout
	}
}
