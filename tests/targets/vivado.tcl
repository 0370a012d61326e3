# Stands in for Vivado: runs the project's Tcl, with made-up slacks and without any design.
set nets {sys_clk clkout0 npu_clk clkout1 dsp_clk clkout3 jtag_clk jtag_clk}
proc get_nets {name} {return $name}
proc get_clocks {args} {
    if {$args eq ""} {return {clk200_p jtag_clk clkout0 clkout1 clkout2 clkout3}}
    set net [lindex $args end]
    if {[dict exists $::nets $net]} {return [dict get $::nets $net]}
    return clk200_p
}
proc get_timing_paths {quiet check to clock} {
    if {$clock eq "clkout2"} {return {}}
    if {"$clock$check" eq $::env(FAILING)} {return -0.700}
    return 0.123
}
proc get_property {name object} {return $object}
proc write_bitstream {force file} {close [open $file w]}
proc route_design {args} {if {$::env(FAILING) eq "routing"} {exit 1}}
foreach command {
    create_project set_msg_config read_verilog read_xdc set_property get_files synth_design
    write_checkpoint opt_design place_design phys_opt_design quit report_timing_summary
    report_utilization report_io report_control_sets report_clock_utilization report_route_status
    report_drc report_power
} {proc $command {args} {}}
source zc706.tcl
