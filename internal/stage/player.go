package stage

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/strategy"
)

// A Player is a process that uses the strategy as its director says. A method
// fails the case unless all goes well; one named Try returns the error.
type Player struct {
	Address strategy.Address // once open

	role     string
	stage    *Stage
	process  *actor.Process
	pristine Census // before it opened anything
	doomed   atomic.Bool
}

// A Setting changes how a player's process is started.
type Setting struct {
	Needs  string // what the machine must allow
	Adjust func(*exec.Cmd) error
}

// Spawn starts a player that has opened nothing yet.
func (s *Stage) Spawn(role string, settings ...Setting) *Player {
	process, err := actor.Start(s.Ctx, func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, "TMPDIR="+s.Dir, "TMP="+s.Dir)
		for _, setting := range settings {
			s.Need(setting.Needs, setting.Adjust(cmd))
		}
	})
	for _, setting := range settings {
		s.Need(setting.Needs, err)
	}
	s.OK("starting the "+role, err)
	p := &Player{role: role, stage: s, process: process}
	s.mu.Lock()
	s.players = append(s.players, p)
	s.mu.Unlock()

	text, err := Confine(s.Config, s.Dir).MarshalTOML()
	s.OK("writing the configuration", err)
	Must(p, prepareOp, string(text))
	p.pristine = p.Census()
	return p
}

// ownConfig is the configuration of the player that this process is.
var ownConfig config.Config

var prepareOp = actor.Define("prepare", func(ctx context.Context, text string) (_ actor.None, err error) {
	// Collect rarely, so that a finalizer does not tidy a leak away.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(64 << 20)
	if ownConfig, err = config.Parse([]byte(text)); err == nil && runtime.GOOS == "windows" {
		rehearse(ctx) // Windows keeps the handles and views of libraries that it loads on first use
	}
	return actor.None{}, err
})

func (p *Player) String() string { return "the " + p.role }

// PID returns p's process ID, as the director sees it.
func (p *Player) PID() int { return p.process.PID() }

// Doomed reports whether p has been, or is being, struck dead.
func (p *Player) Doomed() bool { return p.doomed.Load() }

// Go starts op in p.
func Go[In, Out any](p *Player, op actor.Op[In, Out], in In) func() (Out, error) {
	pending := op.Go(p.process, in)
	return func() (Out, error) {
		out, err := pending.Wait(p.stage.Ctx)
		if errors.Is(err, actor.ErrNoAnswer) {
			p.stage.Fail(fmt.Sprintf("%s in %s to return", op.Name(), p), fmt.Sprintf("%v\n%s", context.Cause(p.stage.Ctx), p.calls()))
		} else if errors.Is(err, actor.ErrDied) && !p.Doomed() {
			p.stage.Fail(fmt.Sprintf("%s to survive %s", p, op.Name()), err)
		}
		return out, err
	}
}

// Try calls op in p. It fails the case if p hangs, or dies of its own accord.
func Try[In, Out any](p *Player, op actor.Op[In, Out], in In) (Out, error) { return Go(p, op, in)() }

// Must is Try for a call that has to succeed.
func Must[In, Out any](p *Player, op actor.Op[In, Out], in In) Out {
	out, err := Try(p, op, in)
	p.ok(op.Name(), err)
	return out
}

func (p *Player) ok(action string, err error) { p.stage.OK(action+" in "+p.String(), err) }

// calls returns the stacks of p's calls in progress.
func (p *Player) calls() string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	stacks, _ := actor.Goroutines.Call(ctx, p.process, actor.None{})
	var calls []string
	for _, stack := range stacks {
		if strings.Contains(stack, "actor.answer") {
			calls = append(calls, stack)
		}
	}
	return strings.Join(calls, "\n")
}

// Kill kills p with its process group.
func (p *Player) Kill() {
	p.doomed.Store(true)
	p.process.Kill()
}

// Exit has p exit without releasing or closing anything.
func (p *Player) Exit() { p.dieOf(actor.Exit) }

// Panic has p panic.
func (p *Player) Panic() { p.dieOf(actor.Panic) }

func (p *Player) dieOf(op actor.Op[actor.None, actor.None]) {
	p.doomed.Store(true)
	_, err := Try(p, op, actor.None{})
	p.stage.Want(op.Name(), err, actor.ErrDied)
}

// Stop stops p until Continue.
func (p *Player) Stop() { p.ok("stopping", probe.Stop(p.stage.Ctx, p.PID())) }

// Continue lets p run again.
func (p *Player) Continue() { p.ok("continuing", probe.Continue(p.PID())) }

// Finish has p release all that it holds, and close all that it opened.
func (p *Player) Finish() { Must(p, finishOp, actor.None{}) }

var finishOp = actor.Define("releasing and closing everything", func(context.Context, actor.None) (actor.None, error) {
	return actor.None{}, errors.Join(finishStrategy(), finishNode())
})
