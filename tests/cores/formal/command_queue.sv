// Commands with any waits, whose words come when they like, for a unit that takes any time.

reg working = 0, popped = 0;
reg [5:0] words = 0, starts = 0;
reg [1:0] earlier_0 = 0, earlier_1 = 0, earlier_2 = 0;

always @(posedge sys_clk) begin
    popped <= pop;
    words <= words + popped;
    starts <= starts + start;
    working <= start || working && !done;
    {earlier_0, earlier_1, earlier_2} <= {finished_0, finished_1, finished_2};

    // The command stands still from the cycle before its start until it is done.
    if (start || working)
        assert ($stable(index) && $stable(after_0) && $stable(after_1) && $stable(after_2));
end

always @* begin
    assume (finished_0 >= earlier_0 && finished_1 >= earlier_1 && finished_2 >= earlier_2);
    if (!working) assume (!done);
    if (popped && words % WORDS == 0) assume (head[INDEX_OFFSET +: INDEX_BITS] == words / WORDS);

    if (pop) assert (readable);
    if (working) assert (busy);
    // Commands start one at a time, whole, in order, and never ahead of what they wait for.
    if (start) begin
        assert (!working && index == starts && words / WORDS > starts);
        assert (finished_0 >= after_0 && finished_1 >= after_1 && finished_2 >= after_2);
    end
    // Only one command is staged behind the running one.
    assert (words <= (starts + 2) * WORDS);

    cover (start && starts == 1 && after_2 != 0);
    cover (waits_1 && starts == 1);
end
