// Bench runs the work of "handoff bench" beside iceoryx, PyTorch, go-plugin and the
// Python client, prints a table, and writes the report as JSON. Run it in this
// directory. $PYTHON is an interpreter that has torch.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/bench"
)

func main() {
	servePluginIfChild()
	bench.ServeIfChild()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	opts := bench.Options{Progress: func(work string) { log.Print("measuring: ", work) }}
	only := flag.String("run", "", "measure only the work whose name matches `REGEX`")
	output := flag.String("json", "results.json", "write the report to `FILE`")
	flag.IntVar(&opts.Rounds, "rounds", 21, "give each contender `N` turns")
	flag.Parse()
	if opts.Run, err = regexp.Compile(*only); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	suite, iox := bench.Suite{Config: config.Default()}, startIceoryx(ctx)
	defer iox.stop()
	works := suite.Works()
	for _, extra := range slices.Concat(iox.works(), pythonWorks(suite), pluginWorks(suite)) {
		if i := slices.IndexFunc(works, func(w bench.Work) bool { return w.Name == extra.Name }); i >= 0 {
			works[i].Contenders = append(works[i].Contenders, extra.Contenders...)
			works[i].Targets = append(works[i].Targets, extra.Targets...)
		} else {
			works = append(works, extra)
		}
	}
	report, err := bench.Run(ctx, suite, works, opts)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(report, "", " ")
	if err == nil {
		err = os.WriteFile(*output, append(text, '\n'), 0o666)
	}
	if err != nil {
		return err
	}
	return report.WriteTable(os.Stdout)
}
