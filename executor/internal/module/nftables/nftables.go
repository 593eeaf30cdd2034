// Package nftables manages the rules of nftables.
// It runs nft, also under unshare, and writes the file of saved rules.
package nftables

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"nftables.append":          ruleFunction{verb: "add"},
	"nftables.build_rule":      build{},
	"nftables.check":           ruleFunction{verb: "check"},
	"nftables.check_chain":     chainFunction{verb: "check"},
	"nftables.check_table":     tableFunction{verb: "check"},
	"nftables.delete":          positionFunction{verb: "delete"},
	"nftables.delete_chain":    chainFunction{verb: "delete"},
	"nftables.delete_table":    tableFunction{verb: "delete"},
	"nftables.flush":           chainFunction{verb: "flush"},
	"nftables.get_policy":      chainFunction{verb: "policy"},
	"nftables.get_rule_handle": ruleFunction{verb: "handle"},
	"nftables.get_rules":       listing{what: "rules"},
	"nftables.get_rules_json":  listing{what: "ruleset"},
	"nftables.get_saved_rules": savedRules{},
	"nftables.insert":          positionFunction{verb: "insert"},
	"nftables.list_tables":     listing{what: "tables"},
	"nftables.new_chain":       newChain{},
	"nftables.new_table":       tableFunction{verb: "add"},
	"nftables.save":            save{},
	"nftables.set_policy":      setPolicy{},
	"nftables.version":         version{},
}

// States are the states of this package.
var States = host.States{
	"nftables.append":        ruleState{verb: "add"},
	"nftables.chain_absent":  chainAbsent{},
	"nftables.chain_present": chainPresent{},
	"nftables.delete":        ruleState{verb: "delete"},
	"nftables.flush":         flushState{},
	"nftables.insert":        ruleState{verb: "insert"},
	"nftables.set_policy":    policyState{},
	"nftables.table_absent":  tableState{},
	"nftables.table_present": tableState{present: true},
}
