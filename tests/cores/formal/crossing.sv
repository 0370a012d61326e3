// A queue from "sys" to "npu", read as a stream. The writer sends the numbers 0, 1, 2, ...

reg [WIDTH-1:0] sent = 0, taken = 0;
reg [WIDTH-1:0] gray_before = 0;
reg stalled = 0, was_full = 0;
wire [WIDTH-1:0] waiting = sent - taken;
wire [WIDTH-1:0] flipped = gray ^ gray_before;

always @(posedge sys_clk) begin
    sent <= sent + push;
    gray_before <= gray;
    if (waiting == DEPTH) was_full <= 1;
end

always @(posedge npu_clk) begin
    taken <= taken + (valid && ready);
    stalled <= valid && !ready;
end

always @* begin
    assume (data == sent);
    // The writer keeps to its credits.
    if (waiting == DEPTH) assume (!push);

    // Whenever a synchroniser samples the count, at most one of its bits is changing.
    assert ((flipped & (flipped - 1'b1)) == 0);
    // Nothing is invented, lost, repeated, reordered or withdrawn.
    if (valid) assert (waiting != 0 && head == taken);
    if (stalled) assert (valid);

    cover (was_full && stalled);
    cover (taken == DEPTH + 1);
end
